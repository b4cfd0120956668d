"""The credential store: passwords and OAuth grants of IMAP accounts, and login with them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from nbdesk.core.cancellable_wait import CancelCheck, call_cancellably, never_cancel
from nbdesk.core.errors import UserError
from nbdesk.core.progress import CancelledError
from nbdesk.network.auth import keyring_store, oauth, password_command
from nbdesk.network.auth.oauth import InvalidGrantError, OAuthTokens
from nbdesk.network.auth.oauth_clients import OAuthClient, load_client, save_client
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.connection import ImapConnection, LoginDeniedError, WrongPasswordError, connect_imap
from nbdesk.network.imap.server_folders import ImapFolder, list_folders
from nbdesk.network.imap.throttling import Backoff

logger = logging.getLogger(__name__)


class CredentialsRequiredError(UserError):
    """No password or OAuth grant is available for an account."""


class CredentialStore:
    """Thread-safe cache of secrets from the keyring, from user input or from a password command.

    The secret of an OAuth account is the JSON text of its grant. A `check_cancelled` callback, such as
    `Progress.check_cancelled`, cancels one call, and `shut_down` cancels all of them.
    """

    def __init__(self) -> None:
        self._secrets: dict[Account, str | None] = {}
        self._unverified_accounts: set[Account] = set()
        self._rejected_passwords: dict[Account, tuple[int, str]] = {}
        """The hash of a password command's output that the server rejected, and the error message."""
        self._tokens: dict[Account, OAuthTokens] = {}
        self._refresh_locks: dict[Account, threading.Lock] = {}
        self._backoffs: dict[Account, Backoff] = {}
        self._lock, self._keyring_lock = threading.Lock(), threading.Lock()
        self._is_shut_down = False

    def shut_down(self) -> None:
        """Make all current and future connections and waits raise `CancelledError`. It does not block."""
        self._is_shut_down = True

    def needs_secret(self, account: Account) -> bool:
        """Return whether the user must supply a secret before a login. No password command is run."""
        if account.oauth and oauth.get_rejection_reason(account):
            return False
        return not password_command.is_approved(account) and self.get_secret(account) is None

    def get_secret(self, account: Account, check_cancelled: CancelCheck = never_cancel) -> str | None:
        """Return the secret of `account` from the cache, its password command or the keyring, or None."""
        check_cancelled = self._add_shutdown_check(check_cancelled)
        if password_command.is_approved(account):
            return self._secrets.get(account) or password_command.run_command(account, check_cancelled)
        if account not in self._secrets:
            call_cancellably(lambda: self._load_from_keyring(account), check_cancelled)
        return self._secrets[account]

    def set_unverified_secret(self, account: Account, password: str) -> None:
        """Cache an unverified `password`. It is saved in the keyring, if any, once the server accepts it."""
        with self._lock:
            self._secrets[account] = password
            self._unverified_accounts.add(account)

    def save_secret(self, account: Account, password: str) -> bool:
        """Cache and save a verified `password`. Return whether it will be available after a restart."""
        if password_command.is_approved(account):
            return True
        with self._lock:
            if tokens := self._tokens.get(account):
                # The caller's grant may have been replaced since.
                password = tokens.grant.json_text
            self._secrets[account] = password
            self._unverified_accounts.discard(account)
        return call_cancellably(
            lambda: keyring_store.save_password(account, password), self._add_shutdown_check(never_cancel)
        )

    def discard_secret(self, account: Account) -> None:
        """Discard the cached secret and tokens of `account`. The keyring is neither changed nor reread."""
        with self._lock:
            self._secrets[account] = None
            self._tokens.pop(account, None)

    def sign_in(
        self,
        account: Account,
        client: OAuthClient,
        show_url: Callable[[str], object],
        check_cancelled: CancelCheck = never_cancel,
    ) -> str:
        """Run the OAuth flow, passing its URL to `show_url`. Return the grant, for `save_secret`.

        The grant replaces the previous one only after the IMAP server has accepted it.
        """
        check_cancelled = self._add_shutdown_check(check_cancelled)
        tokens = oauth.authorize_in_browser(account, client, show_url, check_cancelled)
        with self._connect(account, tokens.access_token, check_cancelled), self._lock:
            self._secrets[account], self._tokens[account] = tokens.grant.json_text, tokens
        save_client(account.oauth or "", client)
        return tokens.grant.json_text

    def verify_login(self, account: Account, check_cancelled: CancelCheck = never_cancel) -> list[ImapFolder]:
        """Log in to `account` with its stored secret, and return its selectable folders."""
        with self.log_in(account, check_cancelled) as connection:
            return _list_selectable_folders(connection)

    @contextmanager
    def log_in(
        self, account: Account, check_cancelled: CancelCheck = never_cancel
    ) -> Iterator[ImapConnection]:
        """Yield an authenticated connection. Raise `CredentialsRequiredError` if `account` has no secret."""
        check_cancelled = self._add_shutdown_check(check_cancelled)
        check_cancelled()
        with ExitStack() as stack:
            yield (self._connect_with_token if account.oauth else self._connect_with_password)(
                account, check_cancelled, stack
            )

    def get_backoff(self, account: Account) -> Backoff:
        """Return the backoff state that all connections of `account` share."""
        return self._backoffs.setdefault(account, Backoff())

    def _connect(
        self, account: Account, secret: str, check_cancelled: CancelCheck
    ) -> AbstractContextManager[ImapConnection]:
        return connect_imap(account, secret, check_cancelled, self.get_backoff(account))

    def _connect_with_password(
        self, account: Account, check_cancelled: CancelCheck, stack: ExitStack
    ) -> ImapConnection:
        if (password := self.get_secret(account, check_cancelled)) is None:
            raise _build_credentials_error(account)
        rejected_hash, error_message = self._rejected_passwords.get(account, (None, ""))
        if rejected_hash == hash(password) and account not in self._unverified_accounts:
            raise WrongPasswordError(error_message)
        try:
            connection = stack.enter_context(self._connect(account, password, check_cancelled))
        except WrongPasswordError as error:
            self._record_rejection(account, password, error)
            raise
        self._rejected_passwords.pop(account, None)
        if account in self._unverified_accounts and self._secrets[account] == password:
            self.save_secret(account, password)
        return connection

    def _connect_with_token(
        self, account: Account, check_cancelled: CancelCheck, stack: ExitStack
    ) -> ImapConnection:
        oauth.get_validated_service(account)
        if (cached_tokens := self._tokens.get(account)) and not cached_tokens.is_expired:
            # A rejection can mean an early expiry or a revoked grant. A refresh distinguishes them.
            with suppress(WrongPasswordError):
                return stack.enter_context(
                    self._connect(account, cached_tokens.access_token, check_cancelled)
                )
        self.get_secret(account, check_cancelled)
        tokens = call_cancellably(lambda: self._renew_tokens(account, cached_tokens), check_cancelled)
        try:
            return stack.enter_context(self._connect(account, tokens.access_token, check_cancelled))
        except WrongPasswordError as error:
            # The provider has just accepted the grant, so it must not be discarded.
            raise LoginDeniedError(str(error)) from None

    def _renew_tokens(self, account: Account, stale_tokens: OAuthTokens | None) -> OAuthTokens:
        """Return tokens that replace `stale_tokens`, refreshing them unless another thread already has.

        It completes even if the caller has cancelled, so that a rotated refresh token is saved.
        """
        with self._refresh_locks.setdefault(account, threading.Lock()):
            if (tokens := self._tokens.get(account)) and tokens is not stale_tokens:
                return tokens
            if (grant := self._secrets[account]) is None:
                raise _build_credentials_error(account)
            try:
                tokens = _refresh_grant(account, grant)
            except InvalidGrantError as error:
                self._record_rejection(account, grant, error)
                raise
            with self._lock:
                if self._secrets[account] != grant:
                    return tokens
                self._secrets[account], self._tokens[account] = tokens.grant.json_text, tokens
            # An account that is not saved yet, or has been removed, must leave nothing in the keyring.
            if tokens.grant.json_text != grant and keyring_store.load_password(account) is not None:
                keyring_store.save_password(account, tokens.grant.json_text)
            return tokens

    def _record_rejection(self, account: Account, password: str, error: WrongPasswordError) -> None:
        """Prevent the reuse of a rejected `password`, since repeated attempts could lock the account."""
        logger.warning("Credentials rejected: is_oauth=%s", bool(account.oauth))
        with self._lock:
            if self._secrets.get(account) == password:
                self._secrets[account] = None
                self._unverified_accounts.discard(account)
                self._tokens.pop(account, None)
            elif account.password_command:
                self._rejected_passwords[account] = hash(password), str(error)

    def _load_from_keyring(self, account: Account) -> None:
        # A locked keyring prompts the user, so it is queried only once per account.
        with self._keyring_lock:
            if account not in self._secrets:
                self._secrets.setdefault(account, keyring_store.load_password(account))

    def _add_shutdown_check(self, check_cancelled: CancelCheck) -> CancelCheck:
        """Return a callback that calls `check_cancelled` and also raises after `shut_down`."""

        def check_shutdown_and_cancelled() -> None:
            if self._is_shut_down:
                raise CancelledError
            check_cancelled()

        return check_shutdown_and_cancelled


def verify_password(
    account: Account, password: str, check_cancelled: CancelCheck = never_cancel
) -> list[ImapFolder]:
    """Log in to `account` without storing `password`, and return its selectable folders."""
    with connect_imap(account, password, check_cancelled) as connection:
        return _list_selectable_folders(connection)


def sign_in_from_terminal(
    credential_store: CredentialStore,
    account: Account,
    print_line: Callable[[str], object],
    check_cancelled: CancelCheck = never_cancel,
    client: OAuthClient | None = None,
) -> str:
    """Run `CredentialStore.sign_in`, passing the URL to `print_line` and to the system's browser."""
    import webbrowser

    service = oauth.get_validated_service(account)
    client = client or load_client(account.oauth or "")
    if client is None or (service.needs_secret and not client.secret):
        requirement = "a client ID and its secret" if service.needs_secret else "a client ID"
        raise UserError(
            f"Signing in with {service.name} needs {requirement}. Get one at {service.console_url}: "
            + " ".join(service.registration_steps)
        )

    def show_url(url: str) -> None:
        print_line(f"Sign in as {account.user} in your browser. If it does not open, go to:")
        print_line(url)
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    return credential_store.sign_in(account, client, show_url, check_cancelled)


def _refresh_grant(account: Account, grant: str) -> OAuthTokens:
    """Return new tokens for `grant` or, if it is invalid, for a different grant in the keyring."""
    try:
        return oauth.refresh_tokens(account, grant)
    except InvalidGrantError:
        # Another nbdesk process may have refreshed the grant, or signed in again.
        if (saved_grant := keyring_store.load_password(account)) is None or saved_grant == grant:
            raise
    return oauth.refresh_tokens(account, saved_grant)


def _build_credentials_error(account: Account) -> CredentialsRequiredError:
    if account.oauth:
        return CredentialsRequiredError(
            f"A sign-in with {oauth.get_validated_service(account).name} is needed for {account.user}."
        )
    message = f"The password for {account.user} at {account.host} is needed."
    if account.password_command:
        message += " Its password command was not entered on this computer, so it was not run."
    return CredentialsRequiredError(message)


def _list_selectable_folders(connection: ImapConnection) -> list[ImapFolder]:
    return [folder for folder in list_folders(connection) if folder.is_selectable]
