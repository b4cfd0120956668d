"""Presets for well-known mail providers: IMAP hosts, OAuth endpoints and sign-in instructions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class OAuthService:
    """The endpoints and client registration instructions of an OAuth provider."""

    name: str
    imap_host: str
    """The only server that its tokens are sent to."""
    authorize_url: str
    token_url: str
    scope: str
    redirect_host: str
    """The loopback host name that the provider accepts in a redirect URI with any port."""
    console_url: str
    """The page on which the user registers a client by following `registration_steps`."""
    registration_steps: tuple[str, ...]
    needs_secret: bool = False
    imap_port: int = 993
    authorization_parameters: Mapping[str, str] = field(default_factory=dict)
    """Additional query parameters of the authorization URL."""


OAUTH_SERVICES = {
    "microsoft": OAuthService(
        "Microsoft",
        imap_host="outlook.office365.com",
        authorize_url="https://login.microsoftonline.com/common/oauth2/v2.0/authorize",
        token_url="https://login.microsoftonline.com/common/oauth2/v2.0/token",
        scope="https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
        redirect_host="localhost",
        console_url="https://entra.microsoft.com/",
        registration_steps=(
            "In the Microsoft Entra admin center, open App registrations and choose New registration.",
            "Allow accounts in any organizational directory and personal Microsoft accounts.",
            "Add the redirect URI http://localhost for “Public client/native (mobile & desktop)”.",
            "Register, and copy the Application (client) ID into nbdesk.",
        ),
    ),
    "google": OAuthService(
        "Google",
        imap_host="imap.gmail.com",
        authorize_url="https://accounts.google.com/o/oauth2/v2/auth",
        token_url="https://oauth2.googleapis.com/token",
        scope="https://mail.google.com/",
        redirect_host="127.0.0.1",
        console_url="https://console.cloud.google.com/auth/overview",
        registration_steps=(
            "In the Google Cloud console, make a project and set up Google Auth Platform for it.",
            "Under Data access, add the scope https://mail.google.com/.",
            "Under Audience, publish the app. While it is in testing, a sign-in lasts only seven days.",
            "Under Clients, create a Desktop app, and copy its client ID and client secret into nbdesk.",
        ),
        needs_secret=True,
        # Otherwise a second sign-in may return no refresh token.
        authorization_parameters={"access_type": "offline", "prompt": "consent"},
    ),
}


@dataclass(frozen=True)
class MailProvider:
    """A mail provider whose IMAP server uses implicit TLS on port 993."""

    host: str
    domain_patterns: str
    """The domains of its addresses, as space-separated glob patterns."""
    password_instructions: str
    """Shown to the user before they enter a password."""
    oauth_service_key: str | None = None
    """A key of `OAUTH_SERVICES`, or None if the provider has no OAuth support."""
    accepts_passwords: bool = True


def _join_domains(name: str, suffixes: str) -> str:
    """Return `name` with each of `suffixes`. No wildcard: under another suffix it may have another owner."""
    return " ".join(f"{name}.{suffix}" for suffix in suffixes.split())


def _format_app_password_help(provider_name: str) -> str:
    return f"{provider_name} takes an app password, which you make in your account's security settings."


def _format_enable_imap_help(provider_name: str, password_description: str = "your password") -> str:
    return f"Turn on IMAP in the settings of {provider_name} first, and use {password_description}."


_AUTHORIZATION_CODE_TEXT = "the authorization code that it gives you"
PROVIDERS = (
    MailProvider(
        "imap.gmail.com",
        "gmail.com googlemail.com",
        _format_app_password_help("With 2-Step Verification on, Gmail"),
        "google",
    ),
    MailProvider(
        "outlook.office365.com",
        " ".join(
            [
                _join_domains("outlook", "com at be cl com.ar com.au com.br de dk es fr ie in it jp pt"),
                _join_domains(
                    "hotmail", "com be ca co.jp co.uk com.ar com.au com.br de dk es fr it nl no se"
                ),
                _join_domains("live", "com at be ca co.uk com.ar com.au com.mx de dk fr ie it jp nl no se"),
                "msn.com *.onmicrosoft.com",
            ]
        ),
        "Microsoft no longer takes passwords. Sign in with Microsoft, in the browser.",
        "microsoft",
        accepts_passwords=False,
    ),
    MailProvider("imap.mail.yahoo.co.jp", "yahoo.co.jp", _format_enable_imap_help("Yahoo! Japan")),
    MailProvider(
        "imap.mail.yahoo.com",
        _join_domains("yahoo", "com ca co.in co.uk com.ar com.au com.br com.mx de es fr in it")
        + " ymail.com rocketmail.com",
        _format_app_password_help("Yahoo"),
    ),
    MailProvider("imap.aol.com", "aol.com aim.com", _format_app_password_help("AOL")),
    MailProvider("imap.mail.me.com", "icloud.com me.com mac.com", _format_app_password_help("iCloud")),
    MailProvider("imap.fastmail.com", "fastmail.com fastmail.fm", _format_app_password_help("Fastmail")),
    MailProvider("imap.gmx.net", "gmx.net gmx.de gmx.at gmx.ch", _format_enable_imap_help("GMX")),
    MailProvider("imap.gmx.com", "gmx.com gmx.us gmx.co.uk gmx.fr", _format_enable_imap_help("GMX")),
    MailProvider("imap.web.de", "web.de", _format_enable_imap_help("WEB.DE")),
    MailProvider(
        "imap.yandex.com", "yandex.com yandex.ru ya.ru", _format_enable_imap_help("Yandex", "an app password")
    ),
    MailProvider("imap.mail.ru", "mail.ru inbox.ru list.ru bk.ru", _format_app_password_help("Mail.ru")),
    MailProvider("imap.163.com", "163.com", _format_enable_imap_help("163.com", _AUTHORIZATION_CODE_TEXT)),
    MailProvider("imap.126.com", "126.com", _format_enable_imap_help("126.com", _AUTHORIZATION_CODE_TEXT)),
    MailProvider(
        "imap.qq.com", "qq.com foxmail.com", _format_enable_imap_help("QQ Mail", _AUTHORIZATION_CODE_TEXT)
    ),
)


def find_provider_by_address(address: str) -> MailProvider | None:
    """Return the provider for the domain of the mail `address`, or None."""
    _, separator, domain = address.strip().lower().rpartition("@")
    for provider in PROVIDERS:
        if separator and any(fnmatchcase(domain, pattern) for pattern in provider.domain_patterns.split()):
            return provider
    return None


def find_provider_by_host(host: str) -> MailProvider | None:
    """Return the provider whose IMAP server is `host`, or None."""
    return next((provider for provider in PROVIDERS if provider.host == host.strip().lower()), None)
