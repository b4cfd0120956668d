"""Query parsing, query execution and sort orders."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.services.importing.file_import import import_paths
from nbdesk.services.labels import labelling
from nbdesk.services.search import views
from nbdesk.services.search.query_execution import find_query_error, match_query
from nbdesk.services.search.query_parser import FILTER_DESCRIPTIONS, QueryTerm, parse_query
from tests.support.mail_builders import build_message, import_raw_messages, populate_library, train_and_save

RAW_MESSAGES = [
    build_message(
        "Invoice for March",
        "Please click here to pay.",
        "Bob O'Neil <bob@shop.example>",
        "15 Mar 2024 12:00 +0000",
    ),
    build_message(
        "Lunch?",
        "Here is the café menu. Click on it.",
        "ann@example.org",
        "15 Jun 2025 12:00 +0000",
        To="cy@example.net",
    ),
    build_message("发票代开", "我公司可以代开发票，价格优惠。", "li@example.cn", "15 Jan 2026 12:00 +0000"),
    build_message("AND OR NOT", 'Odd "quotes" and 100% (brackets)', "zed@mail.example.org", "never"),
]


@pytest.fixture(scope="module")
def search_library(tmp_path_factory):
    with Library(tmp_path_factory.mktemp("search") / "search.nbdesk") as library:
        import_raw_messages(library, RAW_MESSAGES[:-1])
        # In an mbox, the From separator line would supply a date.
        (undated_path := library.path.with_name("undated.eml")).write_bytes(RAW_MESSAGES[-1])
        import_paths(library, [undated_path])
        labelling.set_labels(library, [1], Label.SPAM)
        labelling.set_labels(library, [2], Label.HAM)
        yield library


def search_ids(library, query):
    return library.snapshot.ids[match_query(library, library.snapshot, query)[0]].tolist()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [1, 2, 3, 4]),
        ("CLICK here", [1, 2]),
        ('"click here"', [1]),
        ("“click here”", [1]),
        ("invo", [1]),
        ("cafe", [2]),
        ("click -lunch", [1]),
        ("bob@shop.example", [1]),
        ("From:example.org", [2, 4]),
        ("from: o'neil", [1]),
        ("to:cy@example.net", [2]),
        ("subject:click", []),
        ('subject:"for march"', [1]),
        ("发票", [3]),
        ("票发", []),
        ("subject:代开", [3]),
        ("NOT", [4]),
        ("(brackets", [4]),
        ("OR*", [2, 4]),
        ("x'; DROP TABLE messages;", []),
        ("label:SPAM", [1]),
        ("label:none", [3, 4]),
        ("is:labeled", [1, 2]),
        ("is:ham", [2]),
        ("before:2025", [1]),
        ("after:2025-06-01", [2, 3]),
        ("after:2025/6/1 before:2026-01", [2]),
        ("after:1.6.2025", [2, 3]),
        ("after:20/06/2025", [3]),
        ("after:06/20/2025", [3]),
        ('before:"1 June 2025"', [1]),
    ],
)
def test_query_matches_expected_messages(search_library, query, expected):
    assert find_query_error(search_library, query) is None
    assert search_ids(search_library, query) == expected


@pytest.mark.parametrize(
    "query",
    [
        "10:30",
        "https://shop.example/a:b",
        "shop.example:8080",
        "mailto:ann@example.org",
        '"Re: in:inbox"',
        'subject:"re: in"',
    ],
)
def test_text_with_colon_is_searchable(library, query):
    body = "At 10:30, see https://shop.example/a:b or shop.example:8080 or mailto:ann@example.org"
    import_raw_messages(library, [build_message("Re: in:inbox", body), build_message("Other")])
    assert (search_ids(library, query), search_ids(library, f"-{query}")) == ([1], [2])


@pytest.mark.parametrize(
    ("query", "expected_error"),
    [
        ("after:01/02/2025", "day/month or month/day"),
        ("before:soon", "is not a date"),
        ("-is:spamm", "one of spam, ham, unsure"),
        ("label:junk", "one of ham, spam, none"),
        ("has:a", "comes attachment"),
        ("folder:inbox", "“folder:inbox” is not a filter"),
        ("-form:x", "“form:x” is not a filter"),
        ("-form: x", "is not a filter"),
        ("-тема:x", "is not a filter"),
        ("-(is:spam)", "is not a filter"),
        ("-larger:10", "is not a filter"),
        ("from:", "After from: comes"),
        ('click -subject:""', "After subject: comes"),
        ("from: -lunch", "After from: comes"),
        ("-from: is:spam", "looks like a filter"),
        ("-", "after a minus"),
        ("click - lunch", "after a minus"),
        ("--lunch", "after a minus"),
        ('"click he', "not closed"),
        ('click"', "not closed"),
        ('""', "no letter or digit"),
        ("-$$$", "no letter or digit"),
        ("-from:@", "no letter or digit"),
        ("\udcff", "not text"),
        pytest.param("a." * 5000, "at most 200 words", id="long phrase"),
        pytest.param("发" * 5000, "at most 200 words", id="long phrase without spaces"),
    ],
)
def test_invalid_query_matches_nothing_and_reports_error(search_library, query, expected_error):
    mask, error_text = match_query(search_library, search_library.snapshot, query)
    assert not mask.any()
    assert expected_error in error_text
    assert str(find_query_error(search_library, query)) == error_text


query_fragments = st.sampled_from(
    [*(f"{field}:" for field in FILTER_DESCRIPTIONS), *'"-*()^:{}+ \\\0\udc80', "NEAR", "AND", "spam", "2025"]
)


@given(st.lists(query_fragments | st.text(max_size=4), max_size=8).map("".join))
def test_arbitrary_query_never_raises_and_extra_word_only_narrows(search_library, query):
    assert set(search_ids(search_library, f"click {query}")) <= set(search_ids(search_library, query))


@given(
    st.lists(
        st.builds(
            QueryTerm,
            st.sampled_from(["", *FILTER_DESCRIPTIONS]),
            st.text("ab9 :-*é发", min_size=1).map(str.strip).filter(bool),
            st.just(True),
            st.booleans(),
        )
    )
)
def test_quoted_terms_round_trip(terms: list[QueryTerm]):
    query = " ".join(
        f'{"-" * term.is_negated}{term.field}{":" * bool(term.field)}"{term.value}"' for term in terms
    )
    assert parse_query(query) == terms


@pytest.mark.parametrize(
    ("sort_order", "expected"),
    [("newest", [3, 2, 1, 4]), ("oldest", [4, 1, 2, 3]), ("sender", [2, 1, 3, 4]), ("subject", [4, 1, 2, 3])],
)
def test_sort_orders(search_library, sort_order, expected):
    assert (
        views.list_view(
            search_library, search_library.snapshot, views.ALL, "", sort_order, Progress()
        ).ids.tolist()
        == expected
    )


def test_state_filters_match_verdicts(library):
    train_and_save(populate_library(library, 90, 45))
    assert search_ids(library, "is:spam is:unlabelled") == list(range(46, 91, 3))
    assert search_ids(library, "is:spam") == list(range(1, 91, 3))
