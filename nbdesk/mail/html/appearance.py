"""How an element's text appears, from its own style and that of the elements around it.

Nothing is laid out, so sizes and positions are estimates. Where they cannot tell, or mail programs differ,
the text is doubtful.
"""

import math
from collections.abc import Mapping
from enum import IntEnum, auto
from functools import lru_cache
from types import MappingProxyType

from nbdesk.mail.html.css.cascade import Values
from nbdesk.mail.html.css.colors import BLACK, CURRENT, WHITE, Colour, blends_in, over
from nbdesk.mail.html.css.effects import SMALLEST
from nbdesk.mail.html.css.lengths import EM, FONT_SIZE, VIEW_WIDTH, Length
from nbdesk.mail.html.css.properties import PICTURE
from nbdesk.mail.html.default_styles import FALLBACKS

_FAINTEST = 0.1
# How far text may be moved, in pixels, before it is out of the pane. Long pages do reach far down.
_LEFT, _RIGHT, _UP, _DOWN = -0.8 * VIEW_WIDTH, 2 * VIEW_WIDTH, -500, 9_000
_FARTHEST_OVERLAP = -2_000
"""A negative top margin of less than this draws text over what comes before it."""
_LETTER_WIDTH = 0.4
"""As a share of the font size. It is narrow, so as not to underrate how much a box holds."""
_CLOSEST_LINES = 0.3
_LARGEST_FONT = 10_000
_MOST_BACKGROUNDS = 8
_MOVES = frozenset(["position", "margin-left", "margin-top", "margin-right", "padding-left"])
_EFFECTS = ("transform", "scale", "translate", "filter", "zoom")
_RARE = frozenset([*_EFFECTS, "opacity", "mask-image", "clip", "clip-path", "mix-blend-mode", "mso-hide"])
_CLIPS = frozenset(["overflow-x", "overflow-y", "contain", "content-visibility"])


class Sight(IntEnum):
    SEEN = auto()
    DOUBTFUL = auto()
    BLANK = auto()
    """Not seen, but it takes up room, and so parts the words around it."""
    ABSENT = auto()


class Appearance:
    """The class holds the values of a document with no style."""

    sight = Sight.SEEN
    is_gone = False
    """Hidden in a way that nothing inside it can undo."""
    display = "block"
    is_visible = True
    is_doubtful = False
    size = root_size = FONT_SIZE
    scale = opacity = 1.0
    line_height, spacing, indent = EM, 0.0, 0.0
    wraps = True
    colour, fill, body_colour = BLACK, CURRENT, BLACK
    shadows: tuple[Colour, ...] = ()
    backgrounds: tuple[Colour, ...] = (WHITE,)
    """The colours that may lie behind the text, or PICTURE."""
    is_recoloured = False
    overlaps = False
    """Whether it may be drawn over something other than its ancestors' background."""
    x = y = 0.0
    is_clipped = False
    """In a box with no room, which a positioned element can leave."""
    is_speck = False
    """An image too small to show its alt text."""
    area: float | None = None
    """Of the element's box in square pixels, if text that does not fit is cut off."""
    variables: Mapping[str, str] = MappingProxyType({})

    def child(
        self,
        tag: str,
        values: Values,
        link: Colour | None,
        is_quirky: bool,
        variables: Mapping[str, str] | None = None,
    ) -> Appearance:
        """`link` is the colour of links, if the child is one."""
        new = Appearance()
        vars(new).update(vars(self))
        new.area = None
        new.display = values.get("display") or "inline"
        is_out_of_flow = values.get("position") in ("absolute", "fixed")
        if is_out_of_flow or values.get("float") in ("left", "right") or self.display == "flex":
            new.display = "block" if new.display == "inline" else new.display
        if is_out_of_flow:
            new.is_clipped = False
        if tag == "table" and is_quirky:
            new.size, new.colour, new.line_height, new.indent = FONT_SIZE, self.body_colour, EM, 0
        if link and "color" not in values:
            new.colour = link
        new._set_text(values)
        new.is_doubtful |= tag in FALLBACKS
        if tag not in ("html", "body") and not _MOVES.isdisjoint(values):
            new._move(values, is_out_of_flow)
        new._set_background(values)
        if tag in ("html", "body"):
            # Webmail drops these elements' boxes, so a message that hides as a whole is still seen.
            new.is_visible, new.display, new.body_colour = True, "block", new.colour
            new.root_size = new.size if tag == "html" else new.root_size
        else:
            if not _RARE.isdisjoint(values):
                new._apply_effects(values, is_out_of_flow)
            if not _CLIPS.isdisjoint(values):
                new._clip(values)
            if tag == "img":
                new.is_speck = min(new._extent(values, "width"), new._extent(values, "height")) < SMALLEST
        new.is_gone |= new.display == "none"
        is_absent = new.display == "none" or (self.is_gone and self.sight is Sight.ABSENT)
        new.sight = Sight.ABSENT if is_absent else new._sight()
        if variables:
            new.variables = variables
            return new
        return _shared(tuple(sorted(vars(new).items())))

    def closed(self) -> Appearance:
        """For the content of a closed <details>."""
        return self.child("", {"display": "none"}, None, False)

    @property
    def letter_area(self) -> float:
        return _LETTER_WIDTH * max(self.size, 1) * max(self.size, 1)

    @property
    def shows_images(self) -> bool:
        return self.is_visible and not (self.is_gone or self.is_clipped or _is_outside(self.x, self.y))

    def _pixels(self, values: Values, name: str, default: float = 0.0) -> float:
        value: Length | None = values.get(name)
        return default if value is None else value.pixels(self.size, self.root_size)

    def _set_text(self, values: Values) -> None:
        self.size = min(max(self._pixels(values, "font-size", self.size), 0), _LARGEST_FONT)
        self.line_height = values.get("line-height") or self.line_height
        self.spacing = self._pixels(values, "letter-spacing", self.spacing)
        if indent := self._pixels(values, "text-indent", self.indent) - self.indent:
            if self.display == "inline":
                self.is_doubtful |= abs(indent) >= -_LEFT
            else:
                self.indent += indent
        if visibility := values.get("visibility"):
            self.is_visible = visibility == "visible"
        if spaces := values.get("white-space"):
            self.wraps = spaces != "nowrap"
        if (colour := values.get("color")) and colour != CURRENT:
            self.colour = colour
        self.fill = values.get("text-fill-color") or self.fill
        if "text-shadow" in values or "text-stroke" in values:
            self.shadows = (values.get("text-shadow") or ()) + (values.get("text-stroke") or ())

    def _own(self, colour: Colour) -> Colour:
        return self.colour if colour == CURRENT else colour

    def _set_background(self, values: Values) -> None:
        colour, image = values.get("background-color"), values.get("background-image")
        if values.get("background-clip") == "text":
            self.shadows += (image or ()) + ((colour,) if colour else ())
            self.is_recoloured |= image == PICTURE
            return
        if colour and colour.alpha:
            self._paint((colour,))
        if image is not None:
            self._paint(image)
        if shadows := values.get("box-shadow"):
            self.backgrounds = self.backgrounds and (*self.backgrounds, *map(self._own, shadows))

    def _paint(self, colours: tuple[Colour, ...]) -> None:
        colours = tuple(map(self._own, colours))
        if colours and all(colour.alpha == 1 for colour in colours):
            self.backgrounds, self.overlaps = colours, False
        elif len(colours) * len(self.backgrounds) > _MOST_BACKGROUNDS:
            self.backgrounds = PICTURE
        else:
            self.backgrounds = tuple({over(front, back) for front in colours for back in self.backgrounds})

    def _move(self, values: Values, is_out_of_flow: bool) -> None:
        if values.get("position") == "fixed":
            self.x = self.y = 0
        right = down = 0.0
        if is_out_of_flow or values.get("position") == "relative":
            right = self._pixels(values, "left", -self._pixels(values, "right"))
            down = self._pixels(values, "top", -self._pixels(values, "bottom"))
            self.is_doubtful |= (values.get("z-index") or 0) < 0
        margin = self._pixels(values, "margin-top") if self.display != "inline" else 0
        right += self._pixels(values, "margin-left") + self._pixels(values, "padding-left")
        if values.get("float") == "right":
            right -= self._pixels(values, "margin-right")
        self.overlaps |= is_out_of_flow or down != 0 or margin < 0
        self.x += right
        self.y += down + (margin if is_out_of_flow or margin <= _FARTHEST_OVERLAP else 0)
        if self.x < 0 and self.x + self._pixels(values, "width", math.inf) <= 0 and is_out_of_flow:
            self.x = min(self.x, _LEFT)

    def _apply_effects(self, values: Values, is_out_of_flow: bool) -> None:
        for name in _EFFECTS:
            if (effect := values.get(name)) is None:
                continue
            if self.display == "inline" and name not in ("filter", "zoom"):
                # Browsers do not transform a stretch of a line.
                self.is_doubtful |= effect.scale * self.size < SMALLEST or _is_outside(
                    effect.right, effect.down
                )
                continue
            self.scale *= effect.scale
            self.x, self.y = self.x + effect.right, self.y + effect.down
            self.opacity *= effect.opacity
            self.is_recoloured |= effect.recolours
            self.overlaps |= effect.down != 0
        if (opacity := values.get("opacity")) is not None:
            self.opacity *= min(opacity, 1)
        if mask := values.get("mask-image"):
            self.opacity *= max(stop.alpha for stop in mask)
        self.is_recoloured |= bool(values.get("mix-blend-mode"))
        self.is_doubtful |= bool(values.get("clip")) or values.get("mso-hide") in ("all", "screen")
        is_cut = values.get("clip-path") or (values.get("clip") and is_out_of_flow)
        self.is_gone |= bool(is_cut) or self.opacity <= _FAINTEST

    def _extent(self, values: Values, name: str) -> float:
        most = min(self._pixels(values, name, math.inf), self._pixels(values, f"max-{name}", math.inf))
        return max(most, self._pixels(values, f"min-{name}"))

    def _clip(self, values: Values) -> None:
        across, down = (values.get(f"overflow-{axis}") or "visible" for axis in "xy")
        is_skipped = values.get("content-visibility") == "hidden"
        if across == down == "visible" and not (is_skipped or values.get("contain")):
            return
        width = self._extent(values, "width") + self._pixels(values, "padding-right")
        height = self._extent(values, "height") + self._pixels(values, "padding-bottom")
        if self.display in ("inline", "table"):  # These grow with their content, in most mail programs.
            self.is_doubtful |= is_skipped or min(width, height) < SMALLEST
        elif is_skipped or min(width, height) < SMALLEST:
            self.is_clipped = True
            self.is_gone |= is_skipped or (values.get("position") or "static") != "static"
        elif down in ("hidden", "clip") or height < 2 * self.size:
            height = height if self.wraps or width == math.inf else min(height, 2 * self.size)
            if height < math.inf:
                self.area = min(width, VIEW_WIDTH) * max(height, self.size)

    def _sight(self) -> Sight:
        is_outside = _is_outside(self.x + self.indent, self.y) or self.indent >= VIEW_WIDTH
        if self.size * self.scale < SMALLEST or self.is_clipped or is_outside:
            return Sight.ABSENT
        if self.is_gone or not self.is_visible or self.spacing <= -_LETTER_WIDTH * self.size:
            return Sight.BLANK
        inks = (self._own(self.fill), *map(self._own, self.shadows))
        if all(ink.alpha * self.opacity <= _FAINTEST for ink in inks) and not self.is_recoloured:
            return Sight.BLANK
        if self.backgrounds and all(
            blends_in(ink, back, self.opacity) for ink in inks for back in self.backgrounds
        ):
            return Sight.DOUBTFUL if self.overlaps or self.is_recoloured else Sight.BLANK
        lines_merge = self.line_height.pixels(self.size, self.root_size) < _CLOSEST_LINES * self.size
        return Sight.DOUBTFUL if self.is_doubtful or lines_merge else Sight.SEEN


UNSTYLED = Appearance()


@lru_cache(maxsize=4096)
def _shared(state: tuple[tuple[str, object], ...]) -> Appearance:
    """One object for equal appearances, so that what is worked out for one serves them all."""
    appearance = Appearance()
    vars(appearance).update(state)
    return appearance


def _is_outside(x: float, y: float) -> bool:
    return not (_LEFT < x < _RIGHT and _UP < y < _DOWN)
