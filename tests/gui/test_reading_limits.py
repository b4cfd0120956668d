"""Property test: sanitized HTML stays within the layout limits after Qt parses it."""

from collections.abc import Iterator

from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QTextDocument, QTextFrame, QTextTable
from PySide6.QtWidgets import QApplication

from nbdesk.mail.display_text import MAX_PARAGRAPH_LENGTH
from nbdesk.mail.html import layout_limits
from nbdesk.mail.html.sanitizer import sanitize_html

MARKUP_FRAGMENTS = [
    *("<table>", "</table>", "<tr>", "<td>", "<td>x", "<table><tr><td>x<td>", "<caption>", "<thead>", "<th>"),
    *("<td colspan=99 rowspan=99>", "<td rowspan=40>", "<tr><td colspan=9>", "<td colspan=0 rowspan=0>"),
    *("<ul><li>", "<blockquote>", "<dd>", "<div></div>", "<div>", "</div>", "<p>", "</p>", "<pre>", "<hr>"),
    *("<address>", "<center>", "<li>", "<h1>", "<b>", "<br>", "<svg>", "\n", "aב" * 20, "&#x2028;", "\ufdd0"),
]
REPEATED_FRAGMENTS = st.tuples(
    st.lists(st.sampled_from(MARKUP_FRAGMENTS), min_size=1, max_size=3), st.sampled_from([1, 4, 90])
)


def get_paragraphs(document: QTextDocument) -> list[str]:
    return [document.findBlockByNumber(number).text() for number in range(document.blockCount())]


def iter_table_shapes(frame: QTextFrame, depth: int = 1) -> Iterator[tuple[int, int, int]]:
    """Yield (row count, column count, nesting depth) for each table in `frame`, recursively."""
    for child in frame.childFrames():
        if isinstance(child, QTextTable):
            yield child.rows(), child.columns(), depth
        yield from iter_table_shapes(child, depth + 1)


@settings(deadline=None)
@given(st.lists(REPEATED_FRAGMENTS, max_size=8))
def test_sanitized_html_is_within_layout_limits_in_qt(
    configured_app: QApplication, runs: list[tuple[list[str], int]]
) -> None:
    document = QTextDocument()
    document.setHtml(
        sanitize_html("".join("".join(fragments) * repeat_count for fragments, repeat_count in runs))
    )
    table_shapes = list(iter_table_shapes(document.rootFrame()))
    assert (
        sum(row_count * column_count for row_count, column_count, _ in table_shapes)
        <= layout_limits.MAX_CELL_COUNT
    )
    assert all(column_count <= layout_limits.MAX_COLUMN_COUNT for _, column_count, _ in table_shapes)
    assert all(depth <= layout_limits.MAX_TABLE_DEPTH for *_, depth in table_shapes)
    assert max(map(len, get_paragraphs(document))) <= 2 * MAX_PARAGRAPH_LENGTH
