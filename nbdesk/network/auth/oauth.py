"""OAuth 2.0 tokens: the authorization code flow with PKCE in the browser, and token refresh."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty
from typing import Any

import msgspec

from nbdesk.core.cancellable_wait import CANCEL_POLL_SECONDS, CancelCheck, call_cancellably
from nbdesk.core.errors import UserError
from nbdesk.core.redaction import format_response_suffix, redact_text
from nbdesk.network.auth.oauth_clients import OAuthClient
from nbdesk.network.auth.providers import OAUTH_SERVICES, OAuthService
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.connection import LoginDeniedError, ServerUnavailableError, WrongPasswordError
from nbdesk.network.tls import create_tls_context

logger = logging.getLogger(__name__)

AUTHORIZATION_TIMEOUT_SECONDS = 900
"""Long enough to find a phone for the second factor."""
EXPIRY_MARGIN_SECONDS = 60
TRANSIENT_ERROR_CODES = {"temporarily_unavailable", "server_error", "slow_down", "rate_limit_exceeded"}
REAUTHORIZATION_ERROR_CODES = {
    *("invalid_grant", "interaction_required", "consent_required", "login_required"),
    *("invalid_client", "unauthorized_client", "deleted_client", "disabled_client"),
}
"""After these, the user must sign in again."""


class InvalidGrantError(WrongPasswordError):
    """The refresh token has expired or was revoked."""


@dataclass(frozen=True)
class OAuthGrant:
    """The persistent result of a sign-in. Its JSON is stored in place of the account's password."""

    client: OAuthClient
    refresh_token: str = field(repr=False)

    @property
    def json_text(self) -> str:
        return msgspec.json.encode(self).decode()


@dataclass(frozen=True)
class OAuthTokens:
    """A grant and its current access token."""

    grant: OAuthGrant
    access_token: str = field(repr=False)
    expiry_time: float
    """A wall-clock timestamp, since that clock keeps running while the computer is suspended."""

    @property
    def is_expired(self) -> bool:
        return time.time() > self.expiry_time - EXPIRY_MARGIN_SECONDS


@dataclass(frozen=True)
class _TokenResponse:
    access_token: str
    refresh_token: str | None = None
    expires_in: float = 3600


def make_oauth_account(service_key: str, address: str) -> Account:
    """Return the account of the mail `address` at `service_key`, which is "microsoft" or "google"."""
    service = OAUTH_SERVICES[service_key]
    return Account(service.imap_host, address, service.imap_port, oauth=service_key)


def get_rejection_reason(account: Account) -> str | None:
    """Return why no token may be sent to the server of `account`, or None if it may.

    The account may come from an untrusted library file.
    """
    if (service := OAUTH_SERVICES.get(account.oauth or "")) is None:
        return f"nbdesk cannot sign in with {account.oauth!r}. Change the account's settings."
    if account.host.lower() != service.imap_host or account.ca_file:
        return (
            f"A {service.name} sign-in is used only at {service.imap_host}, and with no private CA file. "
            f"Add the account {account.user} again."
        )
    return None


def get_validated_service(account: Account) -> OAuthService:
    """Return the OAuth service of `account`. Raise `LoginDeniedError` if its server may not get a token."""
    if rejection_reason := get_rejection_reason(account):
        raise LoginDeniedError(rejection_reason)
    return OAUTH_SERVICES[account.oauth or ""]


def authorize_in_browser(
    account: Account, client: OAuthClient, show_url: Callable[[str], object], check_cancelled: CancelCheck
) -> OAuthTokens:
    """Pass the authorization URL to `show_url`, wait for the user to sign in, and return the tokens."""
    from nbdesk.network.auth.oauth_redirect import listen_for_redirect

    service, state, verifier = (
        get_validated_service(account),
        secrets.token_urlsafe(),
        secrets.token_urlsafe(48),
    )
    with listen_for_redirect(state) as (port, responses):
        redirect_uri = f"http://{service.redirect_host}:{port}"
        with _open_session(account, client, []) as session:
            authorization_url, _ = session.create_authorization_url(
                service.authorize_url,
                state,
                verifier,
                redirect_uri=redirect_uri,
                login_hint=account.user,
                **service.authorization_parameters,
            )
        check_cancelled()
        show_url(authorization_url)
        response, deadline = None, time.monotonic() + AUTHORIZATION_TIMEOUT_SECONDS
        while response is None:
            check_cancelled()
            if time.monotonic() > deadline:
                raise UserError(f"The sign-in with {service.name} was not finished in time. Try again.")
            with suppress(Empty):
                response = responses.get(timeout=CANCEL_POLL_SECONDS)
    if not (code := response.get("code")):
        raise _make_denied_error(
            service, redact_text(response.get("error_description") or response.get("error", ""))
        )

    def exchange_code() -> OAuthTokens:
        with _open_session(account, client, [code, verifier]) as session:
            token_response = session.fetch_token(
                service.token_url, code=code, code_verifier=verifier, redirect_uri=redirect_uri
            )
            return _parse_tokens(service, client, token_response)

    return call_cancellably(exchange_code, check_cancelled)


def refresh_tokens(account: Account, grant_json: str) -> OAuthTokens:
    """Return new tokens for `grant_json`. Save the returned grant: Microsoft rotates the refresh token."""
    service = get_validated_service(account)
    try:
        grant = msgspec.json.decode(grant_json, type=OAuthGrant)
    except msgspec.DecodeError:
        raise InvalidGrantError(f"The saved sign-in for {account.user} is damaged. Sign in again.") from None
    logger.debug("Refreshing an OAuth access token")
    with _open_session(account, grant.client, [grant.refresh_token], is_refresh=True) as session:
        return _parse_tokens(
            service, grant.client, session.refresh_token(service.token_url, grant.refresh_token)
        )


@contextmanager
def _open_session(
    account: Account, client: OAuthClient, secret_values: list[str], is_refresh: bool = False
) -> Iterator[Any]:
    """Yield an Authlib client, and convert its exceptions to `ImapError`s with `secret_values` redacted."""
    import httpx2
    from authlib.integrations.base_client import OAuthError
    from authlib.integrations.httpx_client import OAuth2Client

    service = get_validated_service(account)
    unreachable_message = (
        f"{service.name}'s sign-in service did not answer properly. Check your network and try again."
    )
    try:
        with OAuth2Client(
            client.id,
            client.secret or None,
            token_endpoint_auth_method="client_secret_post" if client.secret else "none",
            scope=service.scope,
            code_challenge_method="S256",
            verify=create_tls_context(),
            timeout=account.timeout,
        ) as session:
            yield session
    except OAuthError as error:
        code, description = (
            str(error.error),
            redact_text(str(error.description or error.error), secret_values),
        )
        logger.warning("OAuth request rejected: is_transient=%s", code in TRANSIENT_ERROR_CODES)
        if code in TRANSIENT_ERROR_CODES:
            raise ServerUnavailableError(
                f"{service.name} cannot take a sign-in just now.{format_response_suffix(description)}"
            ) from None
        if is_refresh and code in REAUTHORIZATION_ERROR_CODES:
            raise InvalidGrantError(
                f"{service.name} has ended the sign-in for {account.user}. Sign in again."
                + format_response_suffix(description)
            ) from None
        raise _make_denied_error(service, description) from None
    except (httpx2.HTTPError, OSError, ValueError, msgspec.ValidationError) as error:
        raise ServerUnavailableError(
            f"{unreachable_message} ({redact_text(str(error), secret_values) or 'No answer'})"
        ) from None


def _parse_tokens(service: OAuthService, client: OAuthClient, token_response: Any) -> OAuthTokens:
    response = msgspec.convert(dict(token_response), _TokenResponse, strict=False)
    if not response.refresh_token:
        raise LoginDeniedError(f"{service.name} gave no lasting sign-in. Allow nbdesk to keep its access.")
    return OAuthTokens(
        OAuthGrant(client, response.refresh_token), response.access_token, time.time() + response.expires_in
    )


def _make_denied_error(service: OAuthService, description: str) -> LoginDeniedError:
    return LoginDeniedError(f"{service.name} did not allow the sign-in.{format_response_suffix(description)}")
