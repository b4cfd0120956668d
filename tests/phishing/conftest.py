import pytest

from nbdesk.library.library import Library
from tests.support.forged_mail import build_sender_history, build_shop_message, import_mailbox_and_train

OTHERS = (
    "Green Barrow <orders@greenbarrow.example>",
    "Jane Doe <jane@janedoe.example>",
    "Gwen Tolliver <gwen@tolliver.example>",
    "Parcels <noreply@parcels.com>",
    "Bank of Weir <onlinebanking@mail.bankofweir.example>",
    "First Mutual <statements@fm-online.example>",
    "Ida Marsh <notifications@marsh.example>",
    "Support <support@hosting.example>",
    "Omar Said <notifications@codehub.example>",
    "Tom Reed <tom@gmail.com>",
)


@pytest.fixture(scope="session")
def inbox(tmp_path_factory):
    """The snapshot of an Inbox with no labels, and so with no model."""
    others = [build_shop_message(sender, day=day) for sender in OTHERS for day in range(4)]
    with Library(tmp_path_factory.mktemp("inbox") / "test.nbdesk") as library:
        snapshot = import_mailbox_and_train(library, Inbox=[*build_sender_history(), *others])
    assert snapshot.classifier is None and not snapshot.has_warning.any()
    return snapshot
