"""Running one test against plain Dovecot and against the imitations of Gmail and Outlook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import pytest

from tests.support.dovecot_user import DovecotUser
from tests.support.gmail_imitation import GmailImitation
from tests.support.imap_proxy import ImapProxy
from tests.support.outlook_imitation import OutlookImitation

IMITATIONS: dict[str, Callable[[DovecotUser], ImapProxy]] = {
    "gmail": partial(GmailImitation, junk_folder="Junk"),
    "outlook": OutlookImitation,
}


def parametrize_providers(*provider_names: str) -> pytest.MarkDecorator:
    """Parametrize the `imap_user` fixture of tests/services/sync by `provider_names`, by default all."""
    return pytest.mark.parametrize("imap_user", provider_names or ("dovecot", *IMITATIONS), indirect=True)


@contextmanager
def use_imitation(provider_name: str, user: DovecotUser) -> Iterator[None]:
    """Point `user.account` at the named imitation. "dovecot" leaves it unchanged."""
    if provider_name == "dovecot":
        yield
        return
    with IMITATIONS[provider_name](user) as proxy:
        user.account = proxy.account
        yield
