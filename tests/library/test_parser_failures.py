"""Tests that a parser failure affects only its message and is not stored as a result."""

from collections.abc import Iterator

import numpy as np
import pytest

from nbdesk.core import crash_log
from nbdesk.core.progress import Progress
from nbdesk.features.extraction import extract_features
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.library import Library
from nbdesk.library.maintenance.feature_cache import iter_feature_blocks
from nbdesk.library.maintenance.search_index import update_search_index
from nbdesk.library.parser_pool import pool, worker
from nbdesk.library.parser_pool.parse_job import ParseOptions
from nbdesk.mail.parser import parse_message
from nbdesk.storage import full_text
from nbdesk.storage.database import Database
from tests.library.faulty_parser import parse_batch_with_bug
from tests.support.mail_builders import build_message, import_raw_messages

RAW_MESSAGES = [
    build_message("First", "Apples are ripe.", "ann@example.org"),
    build_message("Second", "Apples and quinces.", "unlucky@example.org"),
    build_message("Third", "Apples again.", "bob@example.org"),
]


@pytest.fixture(params=["inline", "in processes"])
def inject_bug(request):
    """A function that injects a parser bug and returns the `MonkeyPatch`, whose `undo` removes it."""
    with pytest.MonkeyPatch.context() as patch:

        def apply_patch():
            patch.setattr(worker, "parse_batch", parse_batch_with_bug)
            patch.setattr(pool, "parse_batch", parse_batch_with_bug)
            if request.param == "in processes":
                patch.setattr(pool, "MAX_INLINE_MESSAGE_COUNT", 0)
            return patch

        yield apply_patch


@pytest.fixture
def database(library: Library) -> Iterator[Database]:
    """The library's file, opened without the `Library`, so that no background work affects the test."""
    import_raw_messages(library, RAW_MESSAGES)
    library.close()
    reopened_database = Database(library.path)
    yield reopened_database
    reopened_database.close()


def test_parser_bug_rejects_only_its_message_and_is_logged_once(inject_bug):
    inject_bug()
    deeply_nested_message = b"Content-Type: message/rfc822\n\n" * 200
    with pool.ParserPool(ParseOptions(include_compressed=True), Progress()) as parser_pool:
        ((_, result),) = parser_pool.parse_batches(
            [(None, [*RAW_MESSAGES, deeply_nested_message, RAW_MESSAGES[1]])]
        )
    assert list(result.rejection_reasons) == [1, 3, 4] and result.failed_indices == [1, 4]
    assert (
        "A bug in nbdesk (TypeError)" in result.rejection_reasons[1]
        and "nested deeper" in result.rejection_reasons[3]
    )
    assert [summary_row[4] for summary_row in result.summary_rows[:3]] == ["First", "", "Third"]
    crash_log_text = crash_log.get_crash_log_path().read_text()
    assert 1 <= crash_log_text.count("builtins.TypeError") <= 2 and "quinces" not in crash_log_text


def test_failed_features_are_rebuilt(database: Database, inject_bug):
    scheme, ids = FeatureScheme(textbook=True), np.arange(1, 4)
    patch = inject_bug()
    (block,) = iter_feature_blocks(database, scheme, ids, Progress())
    assert block.row_lengths.tolist() == [4, 0, 3] and not block.is_complete
    patch.undo()
    for _ in range(2):
        blocks = list(iter_feature_blocks(database, scheme, ids, Progress()))
        keys = np.concatenate([block.keys for block in blocks])
        assert (
            keys.tolist()
            == extract_features([parse_message(raw) for raw in RAW_MESSAGES], scheme).keys.tolist()
        )
        assert all(block.is_complete for block in blocks)


def test_failed_message_is_indexed_on_retry(database: Database, inject_bug):
    def search_apples():
        with database.read() as connection:
            return full_text.search_phrase(connection, full_text.Phrase("apples", None, False)).tolist()

    patch = inject_bug()
    update_search_index(database, Progress(), is_corrupt=True)
    assert search_apples() == [1, 3]
    patch.undo()
    update_search_index(database, Progress())
    assert search_apples() == [1, 2, 3]
