"""Which declarations of a document apply to each element, and which of them win."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbdesk.mail.html import default_styles
from nbdesk.mail.html.css.colors import LINK
from nbdesk.mail.html.css.conditions import media_holds
from nbdesk.mail.html.css.properties import Declaration, WithVariables, declarations
from nbdesk.mail.html.css.selectors import MatchBudgetExceededError, Matcher, selectors
from nbdesk.mail.html.css.sheets import Rule, read_sheet
from nbdesk.mail.html.css.styles import LONGEST_REMEMBERED, Style, read_style
from nbdesk.mail.html.default_styles import Attributes, colour_style, default_style

MOST_CSS = 500_000
"""Characters read in the sheets of a document, and again in its distinct style attributes."""
_LONGEST_SUBSTITUTED, _DEEPEST_VARIABLE = 500, 20
_VARIABLE = re.compile(r"var\(\s*(--[^\s,()]*)\s*(?:,((?>[^()]+|\([^()]*\))*))?\)", re.IGNORECASE)
_NOT_READ = Style((), False, (), (), is_self_contained=False)

Values = dict[str, Any]
_Rank = tuple[bool, int, int]
"""What a rule is ranked by: whether it is outside a layer, its specificity, and its index."""
Key = tuple[str, str, tuple[_Rank, ...]]
"""An element's default style, its style attribute and its rules."""


def _winners(declared: Sequence[Declaration]) -> Values:
    important = {each.name: each.value for each in declared if each.is_important}
    return {each.name: each.value for each in declared} | important


def own_values(key: Key, is_quirky: bool) -> Values:
    """For a key that `Cascade.is_self_contained`."""
    return _winners(read_style(key[0], is_quirky).declarations + read_style(key[1], is_quirky).declarations)


class Cascade:
    def __init__(self, tree: LexborHTMLParser, html: str, tags: Collection[str]) -> None:
        self.is_quirky = default_styles.is_quirky(html)
        self.is_complete = True
        """False once any style has been passed over for taking too much work."""
        self.rules: list[Rule] = []
        self._matcher = Matcher(tree, len(html))
        self.spend = self._matcher.spend
        self._styles: dict[str, Style] = {}
        self._css_left = MOST_CSS
        self._last_frames: dict[str, Style] = {}
        self._ranks: dict[int, list[_Rank]] = defaultdict(list)
        self._matched: list[tuple[Style, Collection[LexborNode]]] | None = None
        if "style" in tags:
            self._read_sheets(tree)
        link = tree.body.attrs.get("link") if tree.body is not None else None
        self.link = (*self.style(colour_style("color", link)).inks, LINK)[0] if link else LINK

    def _read_sheets(self, tree: LexborHTMLParser) -> None:
        left = MOST_CSS
        for node in tree.css("style"):
            attributes, css = node.attributes, node.text(deep=False)
            media = attributes.get("media") or ""
            if (left := left - len(css) - len(media)) < 0:
                self.is_complete = False
                return
            if (attributes.get("type") or "text/css").lower() == "text/css" and media_holds(media):
                sheet = read_sheet(css, self.is_quirky)
                self.is_complete &= sheet.is_complete
                self.rules += sheet.rules
                self._last_frames |= sheet.last_frames

    def style(self, css: str) -> Style:
        style = self._styles.get(css)
        if style is None:
            if len(css) > self._css_left:
                self.is_complete = False
                return _NOT_READ
            self._css_left -= len(css)
            style = self._styles[css] = read_style(css, self.is_quirky)
        return style

    def match_rules(self) -> list[tuple[Style, Collection[LexborNode]]]:
        """Each rule's style with the elements that it applies to. Needed before `key`."""
        if self._matched is None:
            self._matched = []
            try:
                for index, rule in enumerate(self.rules):
                    self.spend(len(rule.selectors))
                    for selector in selectors(rule.selectors):
                        matches = self._matcher.matches(selector)
                        self.spend(2 * len(matches))
                        self._matched.append((rule.style, matches.values()))
                        for identity in matches:
                            self._ranks[identity].append((not rule.is_layered, selector.specificity, index))
            except MatchBudgetExceededError:
                self.is_complete = False
                self._matcher.start_again()
        return self._matched

    def key(self, identity: int, tag: str, attributes: Attributes) -> Key:
        ranks = self._ranks.get(identity)
        return default_style(tag, attributes), attributes.get("style") or "", tuple(ranks) if ranks else ()

    def is_self_contained(self, key: Key) -> bool:
        """Whether the key gives the same values in any document."""
        _, inline, ranks = key
        if not inline or ranks:
            return not ranks
        return len(inline) <= LONGEST_REMEMBERED and self.style(inline).is_self_contained

    def values(self, key: Key, variables: Mapping[str, str]) -> tuple[Values, Mapping[str, str]]:
        """The value that wins for each property, and the variables in force. Raises TooMuchWork."""
        default, inline, ranks = key
        styles = [self.rules[index].style for *_, index in sorted(ranks)]
        declared: list[Declaration] = []
        for style in (read_style(default, self.is_quirky), *styles, self.style(inline)):
            self.spend(20 + len(style.declarations))
            declared += style.declarations
        values = _winners(declared)
        if values.get("animation-fill-mode") and isinstance(names := values.get("animation-name"), frozenset):
            self.spend(len(names))
            for name in sorted(self._last_frames.keys() & names):
                declared += self._last_frames[name].declarations
            self.spend(len(declared))
            values = _winners(declared)
        if own := {name: value for name, value in values.items() if name.startswith("--")}:
            self.spend(len(variables))
            variables = {**variables, **own}
        for name, value in values.items():
            if type(value) is WithVariables:
                values[name] = self._substituted(name, value.declaration, variables)
        return values, variables

    def _substituted(self, name: str, declaration: str, variables: Mapping[str, str]) -> Any:
        def replacement(use: re.Match[str]) -> str:
            return variables.get(use[1], "!" if use[2] is None else use[2])[:_LONGEST_SUBSTITUTED]

        for _ in range(_DEEPEST_VARIABLE):
            declaration = declaration[:_LONGEST_SUBSTITUTED]
            self.spend(2 * len(declaration))
            declaration, count = _VARIABLE.subn(replacement, declaration)
            if not count:
                found = {each.name: each.value for each in declarations(declaration, False)}.get(name)
                return None if type(found) is WithVariables else found
        return None
