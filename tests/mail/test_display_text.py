"""Tests of paragraph splitting, bidi masking and file name formatting."""

from hypothesis import given
from hypothesis import strategies as st

from nbdesk.core.text import PLACEHOLDER, mask_bidi_controls
from nbdesk.mail.display_text import MAX_PARAGRAPH_LENGTH, ParagraphSplitter, format_file_name

RUNS = st.tuples(st.sampled_from(["a", "ab ", " ", "\n"]), st.sampled_from([0, 1, 199, 200, 700, 2000, 2200]))
TEXT_CHUNKS = st.lists(
    st.lists(RUNS, max_size=4).map(lambda runs: "".join(text * count for text, count in runs)), max_size=5
)


@given(TEXT_CHUNKS)
def test_paragraph_splitting_is_bounded_and_lossless_for_any_chunking(chunks):
    splitter = ParagraphSplitter()
    split_chunks = [splitter.split_text(chunk) for chunk in chunks]
    assert ["".join(segments) for segments in split_chunks] == chunks
    displayed_text = "".join("\n".join(segments) for segments in split_chunks)
    assert max(map(len, displayed_text.split("\n"))) <= MAX_PARAGRAPH_LENGTH


def test_only_long_paragraphs_are_split_at_word_boundaries():
    text = ("word " * 300 + "\n") * 9
    assert ParagraphSplitter().split_text(text) == [text]
    assert all(segment.endswith("seven ") for segment in ParagraphSplitter().split_text("seven " * 2000))


def test_rtl_mark_is_kept_only_where_rtl_text_needs_it():
    text = "\u200fexe.\u200fpdf\nשלום exe.\u200fpdf 1.\u200f"
    assert (
        mask_bidi_controls(text) == f"{PLACEHOLDER}exe.{PLACEHOLDER}pdf\nשלום exe.{PLACEHOLDER}pdf 1.\u200f"
    )


def test_padding_cannot_hide_file_extension():
    name = format_file_name("bill.pdf" + " " * 500 + ".exe")
    assert name.startswith("bill.pdf") and name.endswith(".exe") and len(name) <= 60
