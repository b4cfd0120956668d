"""Text reflow: hard-wrapped prose is joined, and other text keeps its line breaks."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.gui.mail.reflow import iter_reflowed_runs, iter_verbatim_runs
from nbdesk.mail.display_text import MAX_PARAGRAPH_LENGTH
from nbdesk.services.reading.html_quotes import QuoteDepths

PROSE = (
    "We met on Tuesday at the Old Mill. Everyone agreed that the path by the river needs mending before "
    "March, and Ann offered to ask the council: they paid for it in 2019. If nobody objects, I will write "
    "to Mr Okoro about the gravel. Bring boots, gloves and something to eat, because it may take all day."
)
PATCH = """\
---
 garden/beds.c | 4 +++-
 1 file changed, 3 insertions(+), 1 deletion(-)

diff --git a/garden/beds.c b/garden/beds.c
@@ -1,5 +1,7 @@
 the beds along the south wall are watered first and those in the shade
 of the shed only when there is some water left in the butt

-the paths are raked on the first Sunday of each month unless it rains
+the paths are raked on the last Sunday of each month unless it rains or
+snows"""
NON_PROSE_TEXTS = {
    "code": "for (int bed = 0; bed < number_of_beds_in_the_garden; bed++) {\n"
    "    water_until_the_soil_is_dark(beds[bed], can_from_the_shed);\n}",
    "table": "apples, the sour kind from the old tree by the gate      12     kilos\n"
    "pears, picked a week early and left to ripen indoors      7     kilos",
    "list": "- bring the long ladder from the shed, and the short one as well please\n"
    "- ask next door whether we may borrow the wheelbarrow for the weekend\n"
    "1. dig over the bed by the south wall before the first frost is here",
    "signature": "-- \nAnn Holt, secretary of the allotment society of Wend and district\n"
    "open on weekdays from nine to five and on the first Sunday of a month",
    "fields": "Reviewed-by: Annabel Holt-Okoro <annabel.holt-okoro@garden.example.org>\n"
    "Cc: Bo <bo@example.org>",
    "verse": "The frost is on the window,\nthe kettle on the stove,\nand nobody is digging",
    "log": "pump3: pressure is lower than it should be at this time of the day\n"
    "pump3: stopping until somebody has looked at the filter",
    "address": "The minutes of the last meeting and the map of the plots are now at\nhttps://example.org/map",
    "patch": PATCH,
}


def reflow_paragraphs(text: str, html_quotes: QuoteDepths | None = None) -> list[tuple[int, str]]:
    """Reflow `text`, and return (quote depth, text) for each paragraph."""
    paragraphs: list[tuple[int, str]] = []
    for run in iter_reflowed_runs(text, html_quotes):
        if run.separator == "\n":
            paragraphs.append((run.quote_depth, text[run.start : run.end]))
        else:
            depth, paragraph = paragraphs[-1]
            paragraphs[-1] = depth, paragraph + run.separator + text[run.start : run.end]
    return paragraphs


@pytest.mark.parametrize("width", range(60, 81, 4))
@pytest.mark.parametrize(("quote_prefix", "depth"), [("", 0), (">", 1), ("> > ", 2)])
def test_wrapped_prose_becomes_one_paragraph(width: int, quote_prefix: str, depth: int) -> None:
    wrapped_text = textwrap.indent(textwrap.fill(PROSE, width), quote_prefix)
    assert reflow_paragraphs(f"Hello,\n{wrapped_text}\n\nAnn") == [
        (0, "Hello,"),
        (depth, PROSE),
        (0, ""),
        (0, "Ann"),
    ]


def test_twice_wrapped_text_with_trailing_spaces_is_joined() -> None:
    rewrapped_text = " \n".join(
        part for line in textwrap.wrap(PROSE.lower().replace(".", ""), 80) for part in textwrap.wrap(line, 70)
    )
    assert reflow_paragraphs(rewrapped_text) == [(0, PROSE.lower().replace(".", ""))]


def test_each_list_item_is_one_paragraph() -> None:
    item = textwrap.fill(PROSE, 72, initial_indent="- ", subsequent_indent="  ")
    assert reflow_paragraphs(f"{item}\n{item}") == [(0, f"- {PROSE}")] * 2


def test_chinese_is_joined_without_spaces() -> None:
    text = "我们星期二在河边见面" * 9
    assert reflow_paragraphs("\n".join(textwrap.wrap(text, 36))) == [(0, text)]


@pytest.mark.parametrize("text_type", NON_PROSE_TEXTS)
@pytest.mark.parametrize("quote_prefix", ["", "> "])
def test_non_prose_keeps_line_breaks(text_type: str, quote_prefix: str) -> None:
    text = textwrap.indent(NON_PROSE_TEXTS[text_type], quote_prefix, lambda _: True)
    assert [line for _, line in reflow_paragraphs(text)] == NON_PROSE_TEXTS[text_type].split("\n")
    assert any(run.is_code for run in iter_reflowed_runs(text)) == (text_type in ("code", "table", "patch"))


def test_prose_after_patch_is_reflowed() -> None:
    assert reflow_paragraphs(f"{PATCH}\n\n{textwrap.fill(PROSE, 72)}")[-1] == (0, PROSE)


def test_outlook_original_message_is_quoted() -> None:
    for reply_header in ("-----Original Message-----\nFrom: Ann", "From: Ann\nSent: Monday"):
        assert [depth for depth, _ in reflow_paragraphs(f"Yes.\n{reply_header}\n\nLunch?")] == [0, 1, 1, 1, 1]


def test_html_lines_are_not_joined() -> None:
    text = "Boots of all sizes for the garden, the hills and the town, now reduced\nGloves for the cold"
    assert len(reflow_paragraphs(text, ())) == 2


TEXT_FRAGMENTS = [
    "\n",
    "\n\n",
    "> ",
    ">",
    " ",
    "\t",
    "- ",
    "--",
    "@@ -1",
    "word ",
    "語",
    "x" * 900,
    "};",
    PROSE[:70],
]


@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=60).map("".join))
def test_only_quote_prefixes_and_whitespace_are_dropped(text: str) -> None:
    for runs, droppable_characters in (
        (iter_reflowed_runs(text), "> \t\n"),
        (iter_verbatim_runs(text), "\n"),
    ):
        offset = 0
        for run in runs:
            assert offset <= run.start <= run.end <= run.start + MAX_PARAGRAPH_LENGTH
            assert not text[offset : run.start].strip(droppable_characters)
            offset = run.end
        assert not text[offset:].strip(droppable_characters)
