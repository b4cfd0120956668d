"""Taking out of a document the text that a person would not see."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbdesk.mail.html.appearance import UNSTYLED, Appearance, Sight
from nbdesk.mail.html.css.cascade import Cascade, Key, own_values
from nbdesk.mail.html.css.colors import Colour
from nbdesk.mail.html.css.selectors import MatchBudgetExceededError
from nbdesk.mail.html.hidden_candidates import suspects
from nbdesk.mail.html.tag_names import NON_TEXT_TAGS, make_name_set
from nbdesk.mail.message import MAX_CAPTION_LENGTH

MOST_DOUBTFUL = 1_000
"""Doubtful text is kept, unless it is longer than this and than half of the other text.

Honest mail has a little, such as buttons that Outlook draws in another way, but padding has to be long.
"""
_LEAST_MESSAGE = 20
"""With fewer other characters, the doubtful text is the message."""
_FRAMEWORK = make_name_set("html head body thead tbody tfoot tr td th")
_NOT_TEXT = make_name_set("meta link base -comment -doctype")


class _Piece(NamedTuple):
    """A text, or an image's alt text, that is not plainly seen."""

    node: LexborNode | None
    """None where it goes with an ancestor."""
    text: str
    sight: Sight
    line: int
    """Pieces with the same number run on without a break."""
    kept: str = ""
    """What comes before `text` in the node, and fits in its box."""


@dataclass(slots=True)
class _Box:
    """An element that cuts off the text that does not fit in it."""

    area_left: float


@dataclass(slots=True)
class _Open:
    children: Iterator[LexborNode]
    appearance: Appearance
    is_suspect: bool = False
    is_gone: bool = False
    box: _Box | None = None
    before: tuple[LexborNode, int, int, int, int] | None = None
    """The element, if it goes when all its text does, with the search's counts at its start."""


@lru_cache(maxsize=8192)
def _remembered_child(
    around: Appearance, tag: str, key: Key, link: Colour | None, is_quirky: bool
) -> Appearance:
    """Most elements are styled like some in an earlier message."""
    return around.child(tag, own_values(key, is_quirky), link, is_quirky)


def _is_in_svg(node: LexborNode) -> bool:
    """Only there can a <title> or the like hold elements."""
    return any(True for _ in node.iter())


class _Search:
    """Goes through the suspects, their ancestors and their content, in the order of the text."""

    def __init__(self, cascade: Cascade, root: LexborNode, suspects: list[LexborNode]) -> None:
        self.pieces: list[_Piece] = []
        self.gone: list[tuple[LexborNode, str]] = []
        """Elements that go whole, each with the text that takes its place."""
        self.emptied: list[tuple[LexborNode, str]] = []
        """The same for those in which all is hidden."""
        self.seen = self.doubtful = self.hidden = 0
        """In characters."""
        self._cascade, self._line, self._gaps = cascade, 0, 0
        self._appearances: dict[tuple[Appearance, str, Key, Colour | None], Appearance] = {}
        self._summaries: dict[int, Appearance] = {}
        self._follows_hidden = False
        self._suspects = {node.mem_id for node in suspects}
        self._visited: set[int] = set()
        for node in suspects:
            above: LexborNode | None = node
            while above is not None and (identity := above.mem_id) not in self._visited:
                self._visited.add(identity)
                above = above.parent
        self._run(root)

    def _run(self, root: LexborNode) -> None:
        opened = [_Open(iter([root]), UNSTYLED)]
        while opened:
            parent = opened[-1]
            for node in parent.children:
                if not parent.is_suspect and node.mem_id not in self._visited:
                    self._line += 1
                    self._follows_hidden = False
                    self.seen += 1  # It may show something, so the elements around it stay.
                elif (text := node.text_content) is not None:
                    self._add_text(node, text, parent)
                elif (
                    (tag := node.tag)
                    and tag not in _NOT_TEXT
                    and (tag not in NON_TEXT_TAGS or _is_in_svg(node))
                ):
                    opened.append(self._add_element(node, tag, parent))
                    break
            else:
                opened.pop()
                self._close(parent)

    def _close(self, element: _Open) -> None:
        if element.appearance.display != "inline":
            self._line += 1
            self._gaps += not element.is_gone
        if element.before is None:
            return
        node, shown, hidden, gaps, emptied = element.before
        if shown == self.seen + self.doubtful and hidden < self.hidden:
            self.emptied[emptied:] = [(node, " " if gaps < self._gaps else "")]

    def _appearance(self, node: LexborNode, tag: str, around: Appearance) -> Appearance:
        cascade, attributes = self._cascade, node.attributes
        link = cascade.link if tag == "a" and "href" in attributes else None
        key = cascade.key(node.mem_id, tag, attributes)
        if cascade.is_self_contained(key) and not around.variables:
            return _remembered_child(around, tag, key, link, cascade.is_quirky)
        own = self._appearances.get((around, tag, key, link))
        if own is None:
            try:
                values, variables = cascade.values(key, around.variables)
            except MatchBudgetExceededError:
                cascade.is_complete = False
                return around
            own = around.child(tag, values, link, cascade.is_quirky, variables)
            self._appearances[around, tag, key, link] = own
        return own

    def _add_element(self, node: LexborNode, tag: str, parent: _Open) -> _Open:
        around = (
            self._summaries.get(node.mem_id, parent.appearance) if tag == "summary" else parent.appearance
        )
        own = self._appearance(node, tag, around)
        self._line += own.display != "inline" or tag == "br"
        is_suspect = parent.is_suspect or node.mem_id in self._suspects
        is_gone = own.is_gone or (tag == "br" and self._follows_hidden and own.sight is Sight.ABSENT)
        if tag == "img":
            is_gone = not own.shows_images
            self._add_image(node, is_gone, own.is_speck)
        if is_gone and not parent.is_gone:
            self.gone.append((node, "" if own.display == "none" or around.display == "none" else " "))
        if tag == "template":
            for content in node.template_fragments()[:1]:
                content.strip_tags(list(NON_TEXT_TAGS))
                self._add(_Piece(None, content.text(), Sight.ABSENT, self._line))
        elif tag == "details" and "open" not in node.attrs:
            if summary := next((child for child in node.iter() if child.tag == "summary"), None):
                self._summaries[summary.mem_id] = own
            own = own.closed()
        box = (
            parent.box if own.area is None else _Box(min(own.area, (parent.box or _Box(own.area)).area_left))
        )
        self.seen += tag in ("br", "hr") and not is_gone
        before = None
        if not is_gone and tag not in _FRAMEWORK:
            before = node, self.seen + self.doubtful, self.hidden, self._gaps, len(self.emptied)
        return _Open(node.iter(include_text=True), own, is_suspect, is_gone, box, before)

    def _add_image(self, node: LexborNode, is_gone: bool, is_speck: bool) -> None:
        """Alt text shows only until the image is loaded."""
        self.seen += not is_gone  # An image keeps the elements around it in place.
        if alt := node.attrs.get("alt"):
            sight = Sight.ABSENT if is_gone or is_speck or len(alt) > MAX_CAPTION_LENGTH else Sight.DOUBTFUL
            self._add(_Piece(None if is_gone else node, alt, sight, self._line))

    def _add_text(self, node: LexborNode, text: str, parent: _Open) -> None:
        appearance, box = parent.appearance, parent.box
        sight, kept = appearance.sight, ""
        if text.isspace():
            # Between two elements a space parts words, however small it is.
            is_alone = appearance.display == "inline" and node.prev is None and node.next is None
            is_dropped = sight is Sight.ABSENT and is_alone and not parent.is_gone
            self._gaps += not is_dropped and not parent.is_gone
            self.pieces.append(_Piece(node if is_dropped else None, " ", Sight.ABSENT, self._line))
            return
        if box is not None and sight in (Sight.SEEN, Sight.DOUBTFUL):
            text = f" {' '.join(text.split())} " if len(text) > _LEAST_MESSAGE else text
            fitting = int(min(max(box.area_left / appearance.letter_area, 0), len(text)))
            box.area_left -= len(text) * appearance.letter_area
            if (end := text.find(" ", fitting) if fitting else 0) >= 0 and text[end:].strip():
                kept, text, sight = text[:end], text[end:], Sight.BLANK
                self.seen += end
        if sight is Sight.SEEN:
            self.seen += len(text.strip())
            self._line += 1
            self._follows_hidden = False
        else:
            self._add(_Piece(None if parent.is_gone else node, text, sight, self._line, kept))

    def _add(self, piece: _Piece) -> None:
        self.pieces.append(piece)
        self._gaps += piece.sight is Sight.BLANK
        self._follows_hidden = piece.sight is not Sight.DOUBTFUL
        if self._follows_hidden:
            self.hidden += len(piece.text.strip())
        else:
            self.doubtful += len(" ".join(piece.text.split()))


def _with_much_alt_text(tree: LexborHTMLParser) -> list[LexborNode]:
    images = tree.css('img[alt]:not([alt=""])')
    lengths = [len(image.attrs.get("alt") or "") for image in images]
    return images if sum(lengths) > MOST_DOUBTFUL or max(lengths, default=0) > MAX_CAPTION_LENGTH else []


def _is_padding(doubtful: int, seen: int) -> bool:
    return seen >= _LEAST_MESSAGE and doubtful > max(MOST_DOUBTFUL, seen / 2)


def drop_hidden(tree: LexborHTMLParser, html: str, tags: Collection[str]) -> list[str] | None:
    """Remove what is hidden, and give its lines of text. None if the tree is unchanged.

    `html` is what the tree was parsed from, and `tags` are those in it.
    """
    cascade = Cascade(tree, html, tags)
    found = suspects(tree, tags, cascade) + (_with_much_alt_text(tree) if "img" in tags else [])
    if not found or tree.root is None:
        return None
    cascade.match_rules()
    search = _Search(cascade, tree.root, found)
    if search.doubtful > MOST_DOUBTFUL or not cascade.is_complete:
        search = _Search(cascade, tree.root, [tree.root])  # To learn how much is seen in all.
    # A style that was not read may show what another hides, so all of it is then doubtful.
    if not cascade.is_complete and not _is_padding(search.hidden + search.doubtful, search.seen):
        return None
    keeps_doubtful = not _is_padding(search.doubtful, search.seen)
    pieces = [piece for piece in search.pieces if not (keeps_doubtful and piece.sight is Sight.DOUBTFUL)]
    changes = [(piece.node, piece) for piece in pieces if piece.node is not None]
    if not changes and not search.gone:
        return None
    for node, piece in changes:
        if node.is_element_node:
            node.attrs["alt"] = ""
        else:
            _replace(node, piece.kept + ("" if piece.sight is Sight.ABSENT else " "))
    for node, text in search.gone + search.emptied:
        _replace(node, text)
    return ["".join(piece.text for piece in line) for _, line in groupby(pieces, lambda piece: piece.line)]


def _replace(node: LexborNode, text: str) -> None:
    if text:
        node.insert_before(text)
    node.decompose(recursive=False)
