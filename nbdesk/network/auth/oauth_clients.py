"""OAuth client registrations (oauth-clients.json): the distributor's and the user's own."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

import msgspec
import platformdirs

from nbdesk.core.errors import UserError

CLIENTS_FILE_NAME = "oauth-clients.json"


@dataclass(frozen=True)
class OAuthClient:
    """A client registration. The field names are JSON keys."""

    id: str
    secret: str = ""
    """Google issues one to desktop apps, and does not treat it as confidential."""


def load_client(service_key: str) -> OAuthClient | None:
    """Return the client that the user last used for `service_key`, else the distributor's, else None."""
    for file in (_get_user_file(), files("nbdesk.resources") / CLIENTS_FILE_NAME):
        if (client := _read_clients(file).get(service_key)) and client.id:
            return client
    return None


def save_client(service_key: str, client: OAuthClient) -> None:
    """Save `client` as the user's client for `service_key`.

    A failure is ignored: the grant includes its client, so the sign-in keeps working.
    """
    with suppress(OSError, UserError):
        if client != load_client(service_key):
            file = _get_user_file()
            file.parent.mkdir(parents=True, exist_ok=True)
            (temporary_file := file.with_suffix(".new")).write_bytes(
                msgspec.json.encode(_read_clients(file) | {service_key: client})
            )
            temporary_file.replace(file)


def _get_user_file() -> Path:
    return platformdirs.user_config_path("nbdesk", appauthor=False) / CLIENTS_FILE_NAME


def _read_clients(file: Traversable) -> dict[str, OAuthClient]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=dict[str, OAuthClient])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise UserError(
            f"The client IDs in {file} cannot be read ({error}). Correct or delete it."
        ) from error
