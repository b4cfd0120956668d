"""The style that an element has from its tag and its attributes, written as CSS."""

import re
from collections.abc import Mapping

from nbdesk.mail.html.css.colors import attribute_colour
from nbdesk.mail.html.tag_names import NON_TEXT_TAGS, make_name_set

Attributes = Mapping[str, str | None]

_HEADINGS = {"h1": 2, "h2": 1.5, "h3": 1.17, "h4": 1, "h5": 0.83, "h6": 0.67}
_BLOCKS = make_name_set(
    "html body div p li ul ol dl dt dd center address article section header footer nav aside main form pre"
    " fieldset legend figure figcaption details summary blockquote hr caption dialog menu dir img"
)
_NEVER_SHOWN = make_name_set(
    "template datalist rp desc metadata defs symbol clipPath mask pattern annotation mphantom"
)
_CONTROL = "display:block;font-size:13px;color:black;"
_OF_TAG = {
    **dict.fromkeys(_BLOCKS, "display:block"),
    **dict.fromkeys(make_name_set("table tbody thead tfoot tr td th"), "display:table"),
    **{tag: f"display:block;font-size:{size}em" for tag, size in _HEADINGS.items()},
    **dict.fromkeys(_NEVER_SHOWN | NON_TEXT_TAGS, "display:none"),
    **dict.fromkeys(make_name_set("small sub sup"), "font-size:smaller"),
    "marquee": "display:block;overflow:hidden",
    "svg": "display:block;overflow:hidden;font-size:0",  # Only what stands in <text> is drawn.
    **dict.fromkeys(make_name_set("text foreignObject"), "font-size:medium"),
    **dict.fromkeys(make_name_set("button select"), _CONTROL + "background-color:#efefef"),
    "textarea": _CONTROL + "background-color:white;overflow:auto",
    "big": "font-size:larger",
    "mark": "color:black;background-color:yellow",
}
FALLBACKS = make_name_set("noscript video audio canvas object meter progress select")
"""Their content shows in some mail programs only, or after a click."""
MAY_HIDE = _NEVER_SHOWN | FALLBACKS | make_name_set("details dialog small marquee svg textarea button mark")
"""The tags that can hide text without any style."""
_TAKE_BACKGROUND = make_name_set("body table thead tbody tfoot tr td th marquee")
_TAKE_SIZE = make_name_set("img marquee svg")
_FONT_SIZES = ("x-small", "small", "medium", "large", "x-large", "xx-large", "xxx-large")
_FONT_SIZE = re.compile(r"\s*([+-]?)0*(\d{1,3})", re.ASCII)
_PIXELS = re.compile(r"\s*(\d{1,6})(?![\d.]*%)", re.ASCII)
_SVG_ATTRIBUTES = {
    **{name: name for name in ("display", "visibility", "opacity")},
    "fill": "color",
    "fill-opacity": "opacity",
}
_LONGEST_COLOUR = 128
_OLD_DOCTYPE = re.compile(r'DTD (?:W3 )?HTML(?: [23]|//| 4\.0 [TF]| 4\.01 [TF][^"]*"\s*>)', re.IGNORECASE)
_DOCTYPE = re.compile(r"(?>\s+|<!--.*?-->|<\?[^>]*>)*+<!doctype\s+html\b[^>]*>", re.IGNORECASE | re.DOTALL)


def is_quirky(html: str) -> bool:
    """Whether browsers show the document by their old rules, as they do without a modern doctype."""
    doctype = _DOCTYPE.match(html[:2000])
    return doctype is None or _OLD_DOCTYPE.search(doctype[0]) is not None


def colour_style(name: str, value: str | None) -> str:
    return f"{name}:{attribute_colour((value or '')[:_LONGEST_COLOUR])}"


def default_style(tag: str, attributes: Attributes) -> str:
    style = _OF_TAG.get(tag, "")
    if tag == "dialog" and "open" not in attributes:
        return "display:none"
    if not attributes:
        return style
    if "hidden" in attributes or "popover" in attributes:
        style += ";display:none"
    if tag == "font":
        if "color" in attributes:
            style += ";" + colour_style("color", attributes["color"])
        if size := _FONT_SIZE.match(attributes.get("size") or ""):
            step = int(size[1] + size[2]) + (3 if size[1] else 0)
            style += f";font-size:{_FONT_SIZES[min(max(step, 1), 7) - 1]}"
    elif tag in _TAKE_BACKGROUND:
        if "bgcolor" in attributes:
            style += ";" + colour_style("background-color", attributes["bgcolor"])
        if (attributes.get("background") or "").strip():
            style += ";background-image:url(x)"
        if tag == "body":
            style += ";" + colour_style("color", attributes.get("text"))
    elif tag in ("text", "tspan", "g"):
        for attribute, name in _SVG_ATTRIBUTES.items():
            value = (attributes.get(attribute) or "")[:_LONGEST_COLOUR].partition(";")[0]
            style += f";{name}:{'transparent' if (name, value) == ('color', 'none') else value}"
        if size := _PIXELS.match(attributes.get("font-size") or ""):
            style += f";font-size:{size[1]}px"
    if tag in _TAKE_SIZE:
        for name in ("width", "height"):
            if size := _PIXELS.match(attributes.get(name) or ""):
                style += f";{name}:{size[1]}px"
    return style
