"""The library's key-value store of JSON settings."""

from typing import Any

from sqlalchemy import Connection, insert, select

from nbdesk.storage.schema import settings_table

KEEP_CLEAN_START_ID_KEY = "kept clean after"
"""The key of the highest message id when Keep it clean was enabled. Older mail is not reported as new."""


def read_setting(connection: Connection, name: str, default: Any) -> Any:
    """Return the value of the setting `name`, or `default` if it is missing or null."""
    value = connection.scalar(select(settings_table.c.value).where(settings_table.c.name == name))
    return default if value is None else value


def write_setting(connection: Connection, name: str, value: object) -> None:
    """Insert or replace the setting `name`. `value` must be serializable as JSON."""
    connection.execute(insert(settings_table).prefix_with("OR REPLACE").values(name=name, value=value))
