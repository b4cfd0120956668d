"""Sets of HTML tag names."""


def make_name_set(text: str) -> frozenset[str]:
    """Return the set of the whitespace-separated names in `text`."""
    return frozenset(text.split())


NON_TEXT_TAGS = make_name_set("script style title iframe noembed noframes")
"""Elements whose content is not displayed as text."""
