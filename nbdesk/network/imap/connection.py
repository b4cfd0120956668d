"""IMAP connections: TLS verification, login, and the IMAP error classes."""

import imaplib
import logging
import re
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from nbdesk import __version__
from nbdesk.core.cancellable_wait import CancelCheck, never_cancel
from nbdesk.core.errors import UserError
from nbdesk.core.log_setup import SafeText
from nbdesk.core.redaction import format_response_suffix, redact_text
from nbdesk.network.auth.providers import OAUTH_SERVICES
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.throttling import Backoff, format_delay
from nbdesk.network.tls import create_tls_context

if TYPE_CHECKING:
    from nbdesk.network.imap.transport import Transport

logger = logging.getLogger(__name__)


class ImapError(UserError):
    """The base class of mail server failures."""


class WrongPasswordError(ImapError):
    """The server rejected the user name and password."""


class LoginDeniedError(ImapError):
    """The server rejected the login for a permanent reason other than the password."""


class ServerUnavailableError(ImapError):
    """No IMAP server responded, or it temporarily accepts no logins."""


class ThrottledError(ServerUnavailableError):
    """The server asked to retry later. Earlier commands may have taken effect."""

    def __init__(self, message: str, retry_after_seconds: float) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class CertificateError(ImapError):
    """The server's certificate could not be verified. The password was not sent."""


class ConnectionLostError(ImapError):
    """The connection closed or timed out. The last command may or may not have been executed."""


class ImapCommandError(ImapError):
    """The server rejected or does not support an operation. The connection is still usable."""


# The error class of a rejected login; the first match applies. RFC 5530 codes come first, but many servers
# send none, or only ALERT. A plain NO that matches nothing means a wrong password (RFC 3501).
_LOGIN_ERROR_PATTERNS: list[tuple[str, type[ImapError]]] = [
    (r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG|OVERQUOTA)\]", ServerUnavailableError),
    (r"\[(AUTHENTICATIONFAILED|EXPIRED)\]", WrongPasswordError),
    (r"\[(AUTHORIZATIONFAILED|CONTACTADMIN|PRIVACYREQUIRED|NOPERM)\]", LoginDeniedError),
    (r"password|credential", WrongPasswordError),
    (
        r"too many|maximum|limit|exceed|later|temporar|busy|unavailable|maintenance|throttl",
        ServerUnavailableError,
    ),
    (r"disabled|not enabled|not allowed|suspended|locked|not connected", LoginDeniedError),
    (r"(login|authenticat\w+) fail", WrongPasswordError),
    (r"\[(WEB)?ALERT\b", LoginDeniedError),
]


class ImapConnection:
    """An authenticated connection, for use by one thread at a time."""

    def __init__(self, transport: Transport, client: Any) -> None:
        self.account = transport.account
        self._transport, self._client = transport, client

    @contextmanager
    def use_client(self, operation: str) -> Iterator[Any]:
        """Yield the IMAPClient, and convert its exceptions to `ImapError`s.

        `operation`, such as "list the folders", goes into the error message. Keep other I/O out of the block,
        or a full disk would be reported as a network failure.
        """
        host = self.account.host
        try:
            yield self._client
        except imaplib.IMAP4.readonly as error:
            raise ImapCommandError(
                f"{host} would not {operation}: it is read-only. Choose another folder."
            ) from error
        except (imaplib.IMAP4.abort, OSError) as error:
            self._transport.check_cancelled()
            raise _record_throttling(self._transport) or _make_connection_lost_error(
                self._transport
            ) from error
        except imaplib.IMAP4.error as error:
            if throttled_error := _record_throttling(self._transport):
                raise throttled_error from error
            response_text = redact_text(str(error), self._transport.secrets)
            raise ImapCommandError(
                f"{host} would not {operation}.{format_response_suffix(response_text)}"
            ) from error

    @property
    def is_exchange(self) -> bool:
        """Whether the server is Microsoft Exchange, which includes Microsoft 365 and Outlook.com."""
        return (
            self.account.host.lower() == OAUTH_SERVICES["microsoft"].imap_host
            or b"Microsoft Exchange" in self._client.welcome
        )

    def has_capability(self, capability: str) -> bool:
        """Return whether the server advertises `capability`."""
        with self.use_client("say what it can do") as client:
            return bool(client.has_capability(capability))


@contextmanager
def connect_imap(
    account: Account,
    password: str,
    check_cancelled: CancelCheck = never_cancel,
    backoff: Backoff | None = None,
) -> Iterator[ImapConnection]:
    """Yield a logged-in TLS connection to `account`, after verifying the certificate and host name.

    For an OAuth account, `password` is an access token. Once `check_cancelled` raises, the socket is shut
    down, and any pending call raises the same exception. Connections of one account share `backoff`.
    """
    from nbdesk.network.imap.transport import Transport

    check_cancelled()
    backoff = backoff or Backoff()
    if remaining_seconds := backoff.get_remaining_seconds():
        raise _make_throttled_error(account, remaining_seconds)
    with ExitStack() as cleanup:
        transport = Transport(account, check_cancelled, cleanup, backoff)
        client = _open_tls_client(transport)
        had_id_capability = "ID" in client._imap.capabilities
        # Raised here so that it is not chained to an exception that contains the response or the password.
        if login_error := _log_in(transport, client, password):
            check_cancelled()
            logger.warning("IMAP login failed: %s", SafeText(type(login_error).__name__))
            raise login_error
        connection = ImapConnection(transport, client)
        _send_client_id(connection, had_id_capability)
        yield connection
        backoff.record_success()
        # LOGOUT expunges nothing, whereas CLOSE would remove all mail flagged \Deleted.
        with suppress(imaplib.IMAP4.error, OSError):
            client.logout()


def _open_tls_client(transport: Transport) -> Any:
    """Return an IMAPClient whose connection is encrypted and verified."""
    account = transport.account
    try:
        context = create_tls_context(account.ca_file)
    except OSError as error:
        raise CertificateError(
            f"The CA file {account.ca_file} cannot be read. Name a certificate file in PEM format."
        ) from error
    endpoint = f"{account.host} on port {account.port}"
    client = None
    try:
        client = transport.open_client(context)
        if account.starttls:
            client.starttls(context)
    except (imaplib.IMAP4.error, OSError, UnicodeError) as error:
        transport.check_cancelled()
        if throttled_error := _record_throttling(transport):
            raise throttled_error from error
        response_suffix = format_response_suffix(transport.format_error_responses())
        if isinstance(error, ssl.SSLCertVerificationError):
            raise CertificateError(
                f"The certificate of {account.host} cannot be trusted ({error.verify_message.rstrip('.')}), "
                "so the password was not sent. Check the server name, or name a private CA file."
            ) from error
        if client is not None or isinstance(error, ssl.SSLError):
            raise ServerUnavailableError(
                f"No encrypted connection to {endpoint} could be made, so the password was not sent. "
                f"Port 993 usually takes TLS, and port 143 STARTTLS.{response_suffix}"
            ) from error
        if response_suffix:
            raise ServerUnavailableError(
                f"{account.host} turned the connection away. Try again later.{response_suffix}"
            ) from error
        raise ServerUnavailableError(
            f"No mail server answered at {endpoint}. Check the name, port and encryption, and your network."
        ) from error
    return client


def _log_in(transport: Transport, client: Any, password: str) -> ImapError | None:
    """Authenticate `client`. Return None on success, or else the error to raise."""
    user = transport.account.user
    if any(character in password for character in "\0\r\n"):
        return WrongPasswordError("The password holds a line break or a null character. Type it again.")
    sasl_payloads = [f"\0{user}\0{password}", f"user={user}\1auth=Bearer {password}\1\1"]
    encoded_payloads = [b64encode(payload.encode(errors="replace")).decode() for payload in sasl_payloads]
    transport.secrets += [password, _escape_quoted_string(password), *encoded_payloads]
    transport.error_responses.clear()
    try:
        if transport.account.oauth:
            # A rejection arrives as a second challenge, which requires an empty response.
            sasl_responses = iter(sasl_payloads[1:])
            client.sasl_login("XOAUTH2", lambda _: next(sasl_responses, ""))
        # Every server supports LOGIN, but only for ASCII.
        elif (user + password).isascii() and not client.has_capability("LOGINDISABLED"):
            # Older imaplibs quote the password but not the user name, which may hold a space or a backslash.
            client.login(f'"{_escape_quoted_string(user)}"', password)
        else:
            client.plain_login(user, password)
    except (imaplib.IMAP4.error, OSError) as error:
        # IMAPClient reports a connection that broke during login as a failed login.
        is_disconnected = any(
            isinstance(cause, imaplib.IMAP4.abort | OSError) for cause in (error, error.__context__)
        )
        return _record_throttling(transport) or _make_login_error(transport, is_disconnected)
    return None


def _escape_quoted_string(text: str) -> str:
    """Return `text` escaped for an IMAP quoted string."""
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _make_login_error(transport: Transport, is_disconnected: bool) -> ImapError:
    """Return the error for a failed login, classified by the server's responses."""
    account, response_text = transport.account, transport.format_error_responses()
    if is_disconnected and not response_text:
        return _make_connection_lost_error(transport)
    default_type = (
        ServerUnavailableError
        if is_disconnected
        else LoginDeniedError
        if transport.format_error_responses("BAD")
        else WrongPasswordError
    )
    unredacted_text = " ".join(text for _, text in transport.error_responses)
    error_type = next(
        (
            error_type
            for pattern, error_type in _LOGIN_ERROR_PATTERNS
            if re.search(pattern, unredacted_text, re.IGNORECASE)
        ),
        default_type,
    )
    if error_type is ServerUnavailableError:
        reason = "cannot take a login just now. Try again later."
    elif error_type is LoginDeniedError:
        reason = f"would not let {account.user} log in."
    elif account.oauth:
        reason = f"did not accept the sign-in for {account.user}. "
        reason += "Check that you signed in with that address, and that IMAP is turned on for it."
    else:
        reason = (
            f"did not accept the password for {account.user}. "
            "Check both; many providers want an app password instead of your usual one."
        )
    return error_type(f"{account.host} {reason}{format_response_suffix(response_text)}")


def _send_client_id(connection: ImapConnection, had_id_capability: bool) -> None:
    """Send the ID command (RFC 2971). 163.com and 126.com open no folder without it."""
    with suppress(ImapCommandError), connection.use_client("take this program's name") as client:
        # A server may list ID only before the login, or only after it.
        if had_id_capability or client.has_capability("ID"):
            client._imap.xatom("ID", f'("name" "nbdesk" "version" "{__version__}")')


def _record_throttling(transport: Transport) -> ThrottledError | None:
    """If the server has asked to retry later, start the back-off and return the error to raise."""
    if (response := transport.throttling_response) is None:
        return None
    delay = transport.backoff.record_failure(response)
    logger.warning("IMAP server is throttling: retry_after_seconds=%.0f", delay)
    return _make_throttled_error(transport.account, delay, redact_text(response, transport.secrets))


def _make_throttled_error(account: Account, delay: float, response: str = "") -> ThrottledError:
    message = f"{account.host} is busy or limiting requests. Try again in {format_delay(delay)}."
    return ThrottledError(message + format_response_suffix(response), delay)


def _make_connection_lost_error(transport: Transport) -> ConnectionLostError:
    host = transport.account.host
    if bye_text := transport.format_error_responses("BYE"):
        return ConnectionLostError(f"{host} ended the connection.{format_response_suffix(bye_text)}")
    return ConnectionLostError(f"The connection to {host} was lost. Check your network and try again.")
