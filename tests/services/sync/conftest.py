"""Fixtures for the sync tests."""

from collections.abc import Iterator

import pytest

from tests.services.sync.imap_account import ImapAccount
from tests.support.dovecot_user import DovecotUser
from tests.support.imitations import use_imitation
from tests.support.sync_helpers import (
    memory_keyring,  # noqa: F401
    no_delays_or_keyring,  # noqa: F401
)


@pytest.fixture
def imap_user(request: pytest.FixtureRequest, imap_user: DovecotUser) -> Iterator[DovecotUser]:
    """The account, behind the imitation that `tests.support.imitations.on_providers` selects, if any."""
    with use_imitation(getattr(request, "param", "dovecot"), imap_user):
        yield imap_user


@pytest.fixture
def imap_account(library, imap_user) -> ImapAccount:
    return ImapAccount(library, imap_user)
