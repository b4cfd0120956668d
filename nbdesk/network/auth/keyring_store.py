"""Storage of account passwords and OAuth grants in the system keyring. They are stored nowhere else.

A locked or broken backend raises platform-specific errors (D-Bus, Keychain, Windows), so any exception is
treated as having no keyring, and the user is prompted for the password.
"""

import logging
import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from nbdesk.core.errors import UserError
from nbdesk.core.log_setup import SafeText
from nbdesk.network.auth import password_command
from nbdesk.network.auth.providers import OAUTH_SERVICES
from nbdesk.network.imap.account import Account

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

logger = logging.getLogger(__name__)

KEYRING_SERVICE = "nbdesk"
MAX_CHUNK_LENGTH = 1000
"""A Windows keyring entry holds 1,280 characters, and Microsoft's tokens are longer."""
# A long secret is written in chunks to one of two slots, and only then is its main entry set to the slot's
# name. An interrupted write therefore leaves the previous secret intact.
_CHUNK_SLOTS = ("nbdesk pieces A", "nbdesk pieces B")
_write_lock = threading.Lock()


def has_secure_keyring() -> bool:
    """Return whether a secure keyring backend is available."""
    return bool(_find_secure_backends())


def load_password(account: Account) -> str | None:
    """Return the stored password or OAuth grant of `account`, or None if none can be read."""
    for backend in _find_secure_backends():
        try:
            if (password := _read_secret(backend, _make_entry_key(account))) is not None:
                return password
        except Exception as error:
            logger.warning("Keyring read failed: %s", SafeText(type(error).__name__))
    return None


def save_password(account: Account, password: str) -> bool:
    """Store `password` for `account`, and return whether that succeeded."""
    for backend in _find_secure_backends():
        try:
            with _write_lock:
                _write_secret(backend, _make_entry_key(account), password)
            return True
        except Exception as error:
            logger.warning("Keyring write failed: %s", SafeText(type(error).__name__))
    return False


def delete_password(account: Account) -> None:
    """Delete the stored secrets of `account` and the approval of its password command.

    Raises `UserError` on failure, since a secret would otherwise remain without the user knowing.
    """
    password_command.revoke_approval(account)
    for backend in _find_secure_backends():
        try:
            # The account may have used another authentication method before.
            for key in {_make_entry_key(replace(account, oauth=oauth)) for oauth in (None, *OAUTH_SERVICES)}:
                if backend.get_password(KEYRING_SERVICE, key) is not None:
                    backend.delete_password(KEYRING_SERVICE, key)
                for slot in _CHUNK_SLOTS:
                    _delete_chunks(backend, key, slot)
        except Exception as error:
            raise UserError(
                f"The password for {_make_entry_key(account)} could not be removed from the system keyring. "
                "Unlock the keyring and try again."
            ) from error


def _make_entry_key(account: Account) -> str:
    key = f"{account.user} at {account.host.lower()}:{account.port}"
    return f"{key} with {account.oauth}" if account.oauth else key


def _read_secret(backend: KeyringBackend, key: str) -> str | None:
    """Return the secret under `key`, joining its chunks if it has any, or None."""
    entry = backend.get_password(KEYRING_SERVICE, key)
    while entry in _CHUNK_SLOTS:
        chunks, slot = _read_chunks(backend, key, entry), entry
        # Another process may have replaced the secret meanwhile.
        if (entry := backend.get_password(KEYRING_SERVICE, key)) == slot:
            return "".join(chunks) or None
    return entry


def _write_secret(backend: KeyringBackend, key: str, secret: str) -> None:
    """Store `secret` under `key`, in chunks if it is too long for one entry."""
    previous_entry, entry = backend.get_password(KEYRING_SERVICE, key), secret
    if len(secret) > MAX_CHUNK_LENGTH or secret in _CHUNK_SLOTS:
        entry = _CHUNK_SLOTS[previous_entry == _CHUNK_SLOTS[0]]
        _delete_chunks(backend, key, entry)
        for chunk_index, start in enumerate(range(0, len(secret), MAX_CHUNK_LENGTH)):
            backend.set_password(
                KEYRING_SERVICE,
                _make_chunk_key(key, entry, chunk_index),
                secret[start : start + MAX_CHUNK_LENGTH],
            )
    backend.set_password(KEYRING_SERVICE, key, entry)
    if previous_entry in _CHUNK_SLOTS:
        _delete_chunks(backend, key, previous_entry)


def _read_chunks(backend: KeyringBackend, key: str, slot: str) -> list[str]:
    chunks: list[str] = []
    while (
        chunk := backend.get_password(KEYRING_SERVICE, _make_chunk_key(key, slot, len(chunks)))
    ) is not None:
        chunks.append(chunk)
    return chunks


def _delete_chunks(backend: KeyringBackend, key: str, slot: str) -> None:
    # In reverse order, so that the chunks that remain after a failure can still be enumerated.
    for chunk_index in reversed(range(len(_read_chunks(backend, key, slot)))):
        backend.delete_password(KEYRING_SERVICE, _make_chunk_key(key, slot, chunk_index))


def _make_chunk_key(key: str, slot: str, chunk_index: int) -> str:
    return f"{key} ({slot}, {chunk_index + 1})"


def _find_secure_backends() -> list[KeyringBackend]:
    import keyring
    from keyring.backends.chainer import ChainerBackend

    secure_backends = []
    try:
        default_backend = keyring.get_keyring()
        # The chainer would fall through to a plain file when the preceding backends decline.
        for backend in (
            default_backend.backends if isinstance(default_backend, ChainerBackend) else [default_backend]
        ):
            # keyring recommends a priority of 1 or more. keyrings.alt holds the insecure backends.
            if backend.priority >= 1 and not type(backend).__module__.startswith("keyrings.alt"):
                secure_backends.append(backend)
    except Exception as error:
        logger.warning("Keyring discovery failed: %s", SafeText(type(error).__name__))
    return secure_backends
