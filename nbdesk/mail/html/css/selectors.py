"""Which elements a selector matches, within a limit on the work.

lexbor finds the elements for each simple part. The parts are combined here, as sets, because its own search
backtracks, so that a crafted selector can take hours, and nothing can stop it.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from tinycss2 import serialize
from tinycss2.ast import Node
from tinycss2.nth import parse_nth

from nbdesk.mail.html.css.syntax import Tokens, between_commas, function, inside, solid, tokens_of, word
from nbdesk.mail.html.tag_names import make_name_set

Elements = dict[int, LexborNode]
"""By `mem_id`."""

# In units of about 10 ns. A document's share grows with its length, since a message may hold thousands.
_LEAST_WORK, _WORK_FOR_CHARACTER = 500_000, 300
_SEARCHES_UNWEIGHED = 300
"""So many searches take about as long as reading the document, and few sheets need more."""
_MOST_WORK, _SEARCH_WORK, _STEP_WORK = 100_000_000, 500, 30
_ID, _CLASS, _TYPE = 1 << 20, 1 << 10, 1
_LEFT_TO_LEXBOR = make_name_set("root empty checked disabled enabled link any-link required optional")
_NEVER = make_name_set(
    "hover active focus focus-within focus-visible visited target invalid indeterminate placeholder-shown"
    " before after first-line first-letter"
)
_PLACES = make_name_set("first-child last-child only-child first-of-type last-of-type only-of-type")
_COUNTS = make_name_set("nth-child nth-last-child nth-of-type nth-last-of-type")


class MatchBudgetExceededError(Exception):
    pass


class _Place(NamedTuple):
    """The `step * n + first`th among its siblings."""

    step: int
    first: int
    from_end: bool
    of_type: bool


class _Compound(NamedTuple):
    combinator: str
    simple: str
    """For lexbor. Empty if it can match nothing."""
    places: list[_Place]
    lists: list[tuple[str, tuple[Selector, ...]]]
    """The names and arguments of :not(), :is(), :where() and :has()."""


class Selector(NamedTuple):
    compounds: list[_Compound]
    specificity: int


@lru_cache(maxsize=2048)
def selectors(text: str) -> tuple[Selector, ...]:
    """None at all if one is invalid, as in a browser."""
    try:
        return tuple(map(_selector, between_commas(tokens_of(text))))
    except ValueError, ArithmeticError:
        return ()


def _selector(tokens: Tokens) -> Selector:
    groups: list[tuple[str, list[Node]]] = []
    combinator = " "
    for token in tokens:
        if token in (">", "+", "~"):
            if combinator.strip():
                raise ValueError
            combinator = token.value
        elif token.type == "whitespace":
            combinator = combinator or " "
        elif combinator:
            groups.append((combinator, [token]))
            combinator = ""
        else:
            groups[-1][1].append(token)
    if not groups or combinator.strip():
        raise ValueError
    compounds = [_compound(*group) for group in groups]
    return Selector([compound for compound, _ in compounds], sum(weight for _, weight in compounds))


def _compound(combinator: str, tokens: Tokens) -> tuple[_Compound, int]:
    simple: list[Node] = []
    compound, weight, can_match = _Compound(combinator, "", [], []), 0, True
    remaining = iter(tokens)
    for token in remaining:
        if token == ".":
            simple += [token, _next(remaining)]
            if not word(simple[-1]):
                raise ValueError
            weight += _CLASS
        elif (token.type == "hash" and token.is_identifier) or token.type == "[] block":
            simple.append(token)
            weight += _ID if token.type == "hash" else _CLASS
        elif token is tokens[0] and (word(token) or token == "*"):
            simple.append(token)
            weight += _TYPE if word(token) else 0
        elif token != ":":
            raise ValueError
        elif (name := function(pseudo := _next(remaining))) in ("not", "is", "where", "has"):
            arguments = tuple(_arguments(pseudo))
            compound.lists.append((name, arguments))
            weight += max((each.specificity for each in arguments if name != "where"), default=0)
        else:
            weight += _CLASS
            if word(pseudo) in _LEFT_TO_LEXBOR:
                simple += [token, pseudo]
            elif word(pseudo) in _PLACES or name in _COUNTS:
                compound.places.extend(_places(pseudo))
            elif pseudo == ":" or word(pseudo) in _NEVER or name in ("lang", "dir"):
                can_match = False
                if pseudo == ":":
                    _next(remaining)
            else:
                raise ValueError
    return compound._replace(simple=(serialize(simple) or "*") if can_match else ""), weight


def _next(tokens: Iterator[Node]) -> Node:
    if (token := next(tokens, None)) is None:
        raise ValueError
    return token


def _arguments(pseudo: Node) -> Iterator[Selector]:
    for part in between_commas(inside(pseudo)):
        try:
            yield _selector(part)
        except ValueError:
            if function(pseudo) in ("not", "has"):  # The other two pass over what is invalid.
                raise


def _places(pseudo: Node) -> list[_Place]:
    name = word(pseudo) or function(pseudo)
    count = (0, 1) if word(pseudo) else parse_nth(inside(pseudo)) if solid(inside(pseudo)) else None
    if count is None:
        raise ValueError
    ends = (False, True) if name.startswith("only") else ("last" in name,)
    return [_Place(count[0], count[1], from_end, name.endswith("type")) for from_end in ends]


class Matcher:
    """Raises TooMuchWork once a document has had its share."""

    def __init__(self, tree: LexborHTMLParser, characters: int) -> None:
        self._tree, self._work = tree, 0
        self._most_work = min(_LEAST_WORK + _WORK_FOR_CHARACTER * characters, _MOST_WORK)
        self._found: dict[str, Elements] = {"": {}}

    def spend(self, steps: int) -> None:
        self._work += steps * _STEP_WORK
        if self._work > self._most_work:
            raise MatchBudgetExceededError

    def start_again(self) -> None:
        self._work = 0

    def matches(self, selector: Selector) -> Elements:
        if not all(self._simple(compound.simple) for compound in selector.compounds):
            return {}
        found = self._compound(selector.compounds[0])
        for compound in selector.compounds[1:]:
            found = self._after(found, compound.combinator, self._compound(compound)) if found else found
        return found

    @cached_property
    def _size(self) -> int:
        """The work of looking at every element once."""
        elements = self._tree.css("*")
        return sum(2 + sum(len(value or "") for value in node.attributes.values()) // 50 for node in elements)

    def _simple(self, query: str) -> Elements:
        if query not in self._found:
            is_weighed = len(self._found) > _SEARCHES_UNWEIGHED or len(query) > 100
            self.spend(
                (_SEARCH_WORK + (self._size * (1 + len(query) // 20) if is_weighed else 0)) // _STEP_WORK
            )
            try:
                self._found[query] = {node.mem_id: node for node in self._tree.css(query)}
            except SelectolaxError:
                self._found[query] = {}
            self.spend(len(self._found[query]))
        return self._found[query]

    def _compound(self, compound: _Compound) -> Elements:
        found = self._simple(compound.simple)
        self.spend(1 + len(found) * (1 + len(compound.places) + len(compound.lists)))
        for place in compound.places:
            found = self._in_place(found, place)
        for name, arguments in compound.lists:
            listed: set[int] = set()
            for selector in arguments:
                listed.update(self._having(selector) if name == "has" else self.matches(selector))
            found = {key: node for key, node in found.items() if (key in listed) != (name == "not")}
        return found

    def _before(self, node: LexborNode, combinator: str) -> Iterator[LexborNode]:
        """The elements that can stand to the left of a combinator, nearest first."""
        other: LexborNode | None = node
        while other is not None and (other := other.parent if combinator in " >" else other.prev) is not None:
            self.spend(1)
            if other.is_element_node:
                yield other
                if combinator in ">+":
                    return

    def _after(self, left: Elements, combinator: str, right: Elements) -> Elements:
        found = {}
        known = dict.fromkeys(left, True)
        self.spend(len(left))
        for key, node in right.items():
            passed, answer = [], False
            for other in self._before(node, combinator):
                if other.mem_id in known:
                    answer = known[other.mem_id]
                    break
                passed.append(other.mem_id)
            known.update(dict.fromkeys(passed, answer))
            if answer:
                found[key] = node
        return found

    def _having(self, selector: Selector) -> Iterable[int]:
        reached: Elements | None = None
        for compound in reversed(selector.compounds):
            found = self._compound(compound)
            nodes = [node for key, node in found.items() if reached is None or key in reached]
            reached = {}
            for node in nodes:
                for other in self._before(node, compound.combinator):
                    if other.mem_id in reached:
                        break
                    reached[other.mem_id] = other
        return reached or ()

    def _in_place(self, elements: Elements, place: _Place) -> Elements:
        found = {}
        parents = {parent.mem_id: parent for node in elements.values() if (parent := node.parent) is not None}
        for parent in parents.values():
            siblings = list(parent.iter(include_text=True))
            self.spend(len(siblings))
            counts: dict[str | None, int] = {}
            for node in reversed(siblings) if place.from_end else siblings:
                if node.is_element_node:
                    kind = node.tag if place.of_type else None
                    counts[kind] = counts.get(kind, 0) + 1
                    ahead = counts[kind] - place.first
                    fits = ahead == 0 or (place.step * ahead > 0 and ahead % place.step == 0)
                    if fits and node.mem_id in elements:
                        found[node.mem_id] = node
        return found
