"""The day/month order that the user chose for tables. It applies in every source that contains the table."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from nbdesk.mailboxes.readers.tables.table_options import DateOrder
from nbdesk.records.sources import Source
from nbdesk.storage import sources
from nbdesk.storage.database import Connection


class DateOrders:
    """The saved date orders of all sources, by path."""

    def __init__(self, all_sources: Iterable[Source]) -> None:
        self._by_path = {
            path: order for source in all_sources for path, order in source.settings.date_orders.items()
        }

    def find_order(self, path: str) -> DateOrder | None:
        """Return the date order of the file at `path`, or else of its nearest ancestor that has one."""
        candidates = (path, *map(str, Path(path).parents)) if self._by_path else ()
        return next(
            (self._by_path[candidate] for candidate in candidates if candidate in self._by_path), None
        )


def save_date_orders(
    connection: Connection, source_id: int, root: Path, date_orders: Mapping[str, DateOrder]
) -> None:
    """Save the `date_orders` of paths under `root`, replacing any source's orders at or below those paths."""
    new_orders = {path: order for path, order in date_orders.items() if Path(path).is_relative_to(root)}
    for source in sources.list_sources(connection) if new_orders else ():
        previous_orders = source.settings.date_orders
        retained_orders = {
            path: previous_orders[path]
            for path in previous_orders
            if not any(map(Path(path).is_relative_to, new_orders))
        }
        sources.update_settings(
            connection,
            source.id,
            date_orders=retained_orders | new_orders if source.id == source_id else retained_orders,
        )
