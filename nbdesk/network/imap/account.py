"""The settings of an IMAP account. Separate from `connection`, which is slow to import."""

from dataclasses import dataclass
from pathlib import Path

from nbdesk.core.errors import UserError

INBOX = "INBOX"


def normalize_folder_name(name: str) -> str:
    """Return INBOX for any spelling of it (RFC 3501, section 5.1), and any other `name` unchanged.

    A child such as "Inbox/Work" keeps the server's spelling, since only the whole name is case-insensitive.
    """
    return INBOX if name.lower() == "inbox" else name


@dataclass(frozen=True)
class Account:
    """The server and user name. It holds no password, so it is safe to store and print.

    The field names are keys in the stored source settings.
    """

    host: str
    user: str
    port: int = 993
    starttls: bool = False  # False means implicit TLS; True is usual on port 143.
    ca_file: Path | None = None  # Trusted instead of the system's certificate authorities.
    timeout: float = 60  # The socket timeout in seconds.
    password_command: str | None = None  # A shell command that prints the password as its first line.
    oauth: str | None = None  # A key of `OAUTH_SERVICES`, to use OAuth instead of a password.

    def __post_init__(self) -> None:
        if not self.host or any(character.isspace() or character in "/@" for character in self.host):
            raise UserError(f"{self.host!r} is not a server name. Give one such as imap.example.org.")
        if not self.user or not self.user.isprintable():
            raise UserError(f"{self.user!r} is not a user name. It is usually your mail address.")
        if not 0 < self.port < 65536:
            raise UserError(f"{self.port} is not a port. IMAP uses 993, or 143 with STARTTLS.")
        if self.password_command is not None and (
            not self.password_command.strip() or "\0" in self.password_command
        ):
            raise UserError(f"{self.password_command!r} is not a command. Give one such as: pass show mail")
