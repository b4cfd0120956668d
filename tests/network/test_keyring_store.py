"""Tests of password storage in the system keyring, with in-memory backends."""

from dataclasses import replace

import keyring.backend
import pytest
from keyring.backends import chainer, fail, null

from nbdesk.core.errors import UserError
from nbdesk.network.auth.keyring_store import (
    delete_password,
    has_secure_keyring,
    load_password,
    save_password,
)
from nbdesk.network.imap.account import Account
from tests.support.memory_keyring import MemoryKeyring

ACCOUNT = Account("imap.example.org", "jo")


class LockedKeyring(MemoryKeyring):
    def get_password(self, *_):
        raise RuntimeError("the keyring is locked")

    set_password = delete_password = get_password


class InsecureKeyring(MemoryKeyring):
    __module__ = "keyrings.alt.Windows"


@pytest.fixture
def install_backends(monkeypatch):
    """Return a function that makes its arguments the only keyring backends."""

    def install(*backends):
        monkeypatch.setattr(keyring.backend, "get_all_keyring", lambda: backends)
        default_backend = backends[0] if len(backends) == 1 else chainer.ChainerBackend()
        monkeypatch.setattr(keyring, "get_keyring", lambda: default_backend)

    return install


def test_password_is_saved_per_account_and_deleted(install_backends):
    install_backends(backend := MemoryKeyring())
    assert has_secure_keyring()
    assert save_password(ACCOUNT, "old") and save_password(ACCOUNT, "pässword")
    assert load_password(replace(ACCOUNT, host="IMAP.example.org", timeout=5)) == "pässword"
    for change in ({"host": "imap.example.net"}, {"user": "al"}, {"port": 143}):
        assert load_password(replace(ACCOUNT, **change)) is None
    delete_password(ACCOUNT)
    delete_password(ACCOUNT)
    assert backend.passwords == {}


@pytest.mark.parametrize(
    "create_backend", [fail.Keyring, null.Keyring, lambda: MemoryKeyring(0.5), InsecureKeyring]
)
def test_nothing_is_saved_without_secure_backend(install_backends, create_backend):
    install_backends(backend := create_backend())
    assert not has_secure_keyring()
    assert not save_password(ACCOUNT, "secret")
    assert load_password(ACCOUNT) is None
    delete_password(ACCOUNT)
    if isinstance(backend, MemoryKeyring):
        assert not backend.passwords


def test_chainer_uses_secure_backend(install_backends):
    install_backends(plaintext_backend := MemoryKeyring(0.5), secure_backend := MemoryKeyring())
    assert save_password(ACCOUNT, "secret")
    assert (list(secure_backend.passwords.values()), plaintext_backend.passwords) == (["secret"], {})


def test_locked_keyring_does_not_fall_back_to_plaintext(install_backends):
    install_backends(LockedKeyring(), plaintext_backend := MemoryKeyring(0.5))
    assert not save_password(ACCOUNT, "secret")
    assert load_password(ACCOUNT) is None
    assert plaintext_backend.passwords == {}
    with pytest.raises(UserError, match="Unlock the keyring"):
        delete_password(ACCOUNT)


def test_long_secret_is_chunked_without_stale_entries(install_backends):
    install_backends(backend := MemoryKeyring())
    account_with_oauth = replace(ACCOUNT, oauth="microsoft")
    save_password(ACCOUNT, "an earlier password")
    for length in (5000, 1281, 3000, 10, 2000):
        secret = "".join(map(str, range(length, 2 * length)))[:length]
        assert save_password(account_with_oauth, secret) and load_password(account_with_oauth) == secret
        assert sum(map(len, backend.passwords.values())) < length + 50
    assert load_password(ACCOUNT) == "an earlier password"
    delete_password(account_with_oauth)
    assert backend.passwords == {}


@pytest.mark.parametrize("successful_write_count", range(4))
def test_interrupted_write_preserves_previous_secret(install_backends, monkeypatch, successful_write_count):
    install_backends(backend := MemoryKeyring())
    save_password(ACCOUNT, "a" * 2500)
    allowed_writes = iter([backend.set_password] * successful_write_count)
    monkeypatch.setattr(backend, "set_password", lambda *entry: next(allowed_writes)(*entry))
    assert not save_password(ACCOUNT, "b" * 2500)
    assert load_password(ACCOUNT) == "a" * 2500
    delete_password(ACCOUNT)
    assert backend.passwords == {}
