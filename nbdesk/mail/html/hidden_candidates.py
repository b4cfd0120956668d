"""A quick search for the elements in which text may be hidden.

Only these are examined, so it errs towards naming too many. In most mail it finds none.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbdesk.mail.html.css.cascade import Cascade
from nbdesk.mail.html.css.colors import BLACK, WHITE, Colour, blends_in
from nbdesk.mail.html.css.selectors import MatchBudgetExceededError
from nbdesk.mail.html.css.styles import INHERITED, Style
from nbdesk.mail.html.default_styles import MAY_HIDE, colour_style, default_style

_MOST_COLOUR_PAIRS = 2_000
_MOST_POSSIBLE = 8

_Styled = list[tuple[Style, Collection[LexborNode]]]
_Possible = tuple[tuple[Colour, ...], tuple[Colour, ...]]
"""The colours that an element's text may have, and those that its background may have."""


def suspects(tree: LexborHTMLParser, tags: Collection[str], cascade: Cascade) -> list[LexborNode]:
    if tree.root is None or tree.body is None:
        return []
    found = tree.css(",".join(["[hidden],[popover]", *MAY_HIDE.intersection(tags)]))
    styled: _Styled = [(cascade.style(css), nodes) for css, nodes in _by_value(tree, "", "style")]
    for tag, attribute, name in (("font", "color", "color"), ("", "bgcolor", "background-color")):
        if not tag or tag in tags:
            values = _by_value(tree, tag, attribute)
            styled += [(cascade.style(colour_style(name, value)), nodes) for value, nodes in values]
    if attributes := tree.body.attributes:
        styled.append((cascade.style(default_style("body", attributes)), [tree.body]))
    styles = [style for style, _ in styled] + [rule.style for rule in cascade.rules]
    inks = {ink for style in styles for ink in style.inks} - {INHERITED}
    backs = {WHITE, *(back for style in styles for back in style.backgrounds)} - {INHERITED}
    if len(inks) * len(backs) > _MOST_COLOUR_PAIRS:
        return [tree.root]
    faint = {ink for ink in inks for back in backs if blends_in(ink, back)}
    dark = {back for back in backs if blends_in(BLACK, back) or blends_in(cascade.link, back)}
    if faint or dark or any(rule.style.may_hide for rule in cascade.rules):
        styled += cascade.match_rules()
    coloured = [tree.body] if WHITE in dark else []
    for style, nodes in styled:
        if style.may_hide:
            found += nodes
        elif not (faint.isdisjoint(style.inks) and dark.isdisjoint(style.backgrounds)):
            coloured += nodes
    try:
        return [*found, *_Colours(styled, cascade, tree.body).blending(coloured)] if coloured else found
    except MatchBudgetExceededError:
        return [tree.root]


def _by_value(tree: LexborHTMLParser, tag: str, attribute: str) -> Iterable[tuple[str, list[LexborNode]]]:
    groups = defaultdict(list)
    for node in tree.css(f"{tag}[{attribute}]"):
        groups[node.attrs.get(attribute) or ""].append(node)
    return groups.items()


class _Colours:
    """Most light text stands on a dark background. This tells so without ranking the declarations."""

    def __init__(self, styled: _Styled, cascade: Cascade, body: LexborNode) -> None:
        self._cascade = cascade
        self._declared: dict[int, _Possible] = {}
        for style, nodes in styled:
            if style.inks or style.backgrounds:
                own = style.inks, style.backgrounds
                for node in nodes:
                    other = self._declared.setdefault(node.mem_id, own)
                    if other is not own:
                        self._declared[node.mem_id] = _few(other[0] + own[0]), _few(other[1] + own[1])
        self._possible: dict[int, _Possible] = {}
        self._inks_of_tags: dict[str, tuple[Colour, ...]] = {"a": (cascade.link,)}
        if cascade.is_quirky:
            self._inks_of_tags["table"] = self._of(body)[0]

    def blending(self, elements: list[LexborNode]) -> Iterator[LexborNode]:
        """The elements in these that hold text in a colour that may be its background's."""
        for element in elements:
            steps = 0
            for node in element.traverse(include_text=True):
                steps += 1
                if (text := node.text_content) and not text.isspace() and (parent := node.parent) is not None:
                    inks, backs = self._of(parent)
                    if any(blends_in(ink, back) for ink in inks for back in backs):
                        yield parent
            self._cascade.spend(steps)

    def _of(self, element: LexborNode) -> _Possible:
        path = []
        above: LexborNode | None = element
        possible = None
        while above is not None and (possible := self._possible.get(above.mem_id)) is None:
            path.append(above)
            above = above.parent
        possible = possible or ((BLACK,), (WHITE,))
        for node in reversed(path):
            identity = node.mem_id
            if (inks := self._inks_of_tags.get(node.tag or "")) and inks != possible[0]:
                possible = _few(possible[0] + inks), possible[1]
            if own := self._declared.get(identity):
                possible = _under(own[0], possible[0]), _under(own[1], possible[1])
            self._possible[identity] = possible
        return possible


def _under(own: tuple[Colour, ...], inherited: tuple[Colour, ...]) -> tuple[Colour, ...]:
    if INHERITED in own:
        return _few(tuple(colour for colour in own + inherited if colour != INHERITED))
    return own or inherited


def _few(colours: tuple[Colour, ...]) -> tuple[Colour, ...]:
    if len(distinct := set(colours)) > _MOST_POSSIBLE:
        raise MatchBudgetExceededError
    return tuple(distinct)
