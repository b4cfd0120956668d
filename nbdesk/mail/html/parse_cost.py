"""An upper estimate of what an HTML document costs to parse, computed in linear time before parsing.

lexbor cannot be interrupted. The standard's tree construction is superlinear in three ways: a tag may scan
the stack of open elements, an attribute is compared with the element's other attributes, and an unclosed
formatting element is cloned, with its attributes, after any tag that pops it from the stack.

The estimate does not track the parser's state, since any divergence from it would hide cost. Every "<" counts
as a tag, even in a comment or an attribute value, and a formatting element counts as unclosed unless its end
tag follows within a few inline tags. One unit of cost is about one byte of memory, or 10 to 20 nanoseconds.
"""

import re
from collections import Counter

from nbdesk.mail import limits

_DOCUMENT_COST = limits.MAX_HTML_PARSE_COST // 100
_CHARACTER_COST = 8
_STYLED_CHARACTER_COST, _MAX_STYLED_LENGTH = 400, 350_000
"""Selector matching may spend work in proportion to a document's length, up to a maximum."""
_TAG_COST = 1_000
_STACK_STEPS_PER_UNIT = 3
_CLONED_ELEMENT_COST, _CLONED_ATTRIBUTE_COST = 200, 150
_MAX_IDENTICAL_CLONE_COUNT = 3
"""The standard keeps at most three identical entries in the list of active formatting elements."""

_FORMATTING_TAGS = "a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_NAME_END = r"(?![^\s/>])"
# With re.ASCII, \s also matches a vertical tab, which is not white space in HTML.
_SPACE = r"\t\n\f\r "


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(r"\s", _SPACE), re.ASCII | re.IGNORECASE)


ATTRIBUTE = _compile_pattern(
    r"""[\s/]*+([^\s/>][^\s/>=]*+)(?:[\s]*+=[\s]*+("[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
)
"""One attribute as the standard tokenizes it: its name, and its value with any quotes."""
TAG = _compile_pattern(rf"</?(?P<name>[a-z][^\s/>]*+)(?P<attributes>(?:{ATTRIBUTE.pattern})*+)[\s/]*+>?")

# The rest of a tag that has at most 24 attributes and contains no "<".
_SIMPLE_TAIL = (
    r"""(?:[\s/]*+[^\s/<>=]++(?:[\s]*+=[\s]*+(?:"[^"<]*+"|'[^'<]*+'|(?!["'])[^\s<>]*+))?+){0,24}+[\s/]*+>"""
)
_INLINE_TAG = (
    rf"</?(?!(?P=name){_NAME_END})(?:{_FORMATTING_TAGS}|span|br|img|sup|sub){_NAME_END}{_SIMPLE_TAIL}"
)
_UNCLOSED_FORMATTING = _compile_pattern(
    rf"<(?P<name>{_FORMATTING_TAGS}){_NAME_END}"
    rf"(?!{_SIMPLE_TAIL}(?:[^<]*+{_INLINE_TAG}){{0,8}}+[^<]*+</(?P=name)>)"
)
# The attributes of repeated <html> and <body> tags accumulate on one element.
_COMPLEX_TAG = _compile_pattern(rf"<(?=/?[a-z])(?!(?!html|body)/?[^\s/<>]++{_SIMPLE_TAIL})")


def _count_attributes(tag: re.Match[str], max_count: int) -> int:
    attributes = ATTRIBUTE.finditer(tag.string, *tag.span("attributes"))
    return sum(1 for _ in zip(range(max_count), attributes, strict=False))


def estimate_parse_cost(html: str, max_cost: int) -> int:
    """Return the cost of `html`. Scanning stops as soon as the result exceeds `max_cost`."""
    tag_count = html.count("<")
    # Neither deepens the stack, and mail is padded with tens of thousands of line breaks.
    max_depth = tag_count - html.count("</") - html.count("<br>")
    cost = (
        _DOCUMENT_COST
        + _CHARACTER_COST * len(html)
        + _STYLED_CHARACTER_COST * min(len(html), _MAX_STYLED_LENGTH)
        + _TAG_COST * tag_count
        + max_depth * (tag_count - max_depth // 2) // _STACK_STEPS_PER_UNIT
    )
    if cost > max_cost:
        return cost
    max_attribute_count = int(max_cost**0.5) + 1
    total_attribute_count = 0
    for start in _COMPLEX_TAG.finditer(html):
        tag = TAG.match(html, start.start())
        assert tag is not None
        attribute_count = _count_attributes(tag, max_attribute_count)
        total_attribute_count += attribute_count
        cost += attribute_count * total_attribute_count + _CHARACTER_COST * len(tag[0])
        if cost > max_cost:
            return cost
    occurrences: Counter[str] = Counter()
    following_tag_count, position = tag_count, 0
    for start in _UNCLOSED_FORMATTING.finditer(html):
        tag = TAG.match(html, start.start())
        assert tag is not None
        occurrences[tag[0]] += 1
        if occurrences[tag[0]] <= _MAX_IDENTICAL_CLONE_COUNT:
            following_tag_count -= html.count("<", position, tag.start())
            position = tag.start()
            attribute_cost = _CLONED_ATTRIBUTE_COST * _count_attributes(tag, max_attribute_count)
            cost += following_tag_count * (_CLONED_ELEMENT_COST + attribute_cost + len(tag[0]))
            if cost > max_cost:
                break
    return cost
