"""HTML templates that hide text, and similar ones that display it. TEXT is the placeholder for the text."""

HTML5_DOCTYPE = "<!doctype html>"


def make_styled_element(style, tag="div", inner="TEXT"):
    """Return a `tag` element with the inline `style` and the content `inner`."""
    return f'<{tag} style="{style}">{inner}</{tag}>'


def make_nested_elements(outer_style, inner_style, tag="div"):
    """Return a `tag` element with `inner_style` inside a <div> with `outer_style`."""
    return make_styled_element(outer_style, inner=make_styled_element(inner_style, tag))


def make_styled_document(css, body='<div class="a b" id="c">TEXT</div>', attributes=""):
    """Return a <style> element with `css` and `attributes`, followed by `body`."""
    return f"<style{attributes}>{css}</style>{body}"


def make_table_cell(attributes, inner="TEXT"):
    """Return a table whose only cell has `attributes` and the content `inner`."""
    return f"<table><tr><td {attributes}>{inner}</td></tr></table>"


HIDING_STYLES = [
    *("display:none", "DISPLAY : NONE !important", "display:/**/none", r"d\69splay:n\6f ne"),
    *("&#100;isplay:none", "display:none;display:bogus", "display:none!important;display:block"),
    *("font-family:'a;b';display:none", "background:url(a;b);display:none", "display:table-column"),
    *("visibility:hidden", "visibility:collapse", "content-visibility:hidden"),
    *("font-size:0", "font-size:1px", "font-size:2pt", "font-size:.05em", "font-size:1%", "font-size:.1rem"),
    *("font-size:.3mm", "font-size:.1vw", "font-size:1e-3in", "font-size:1", "font:0/0 a"),
    *("font:bold 1px Arial", "font-size:calc(10px - 2 * 5px)", "font-size:min(1px,2em)"),
    *("color:white", "color:#fff", "color:#FEFEFE", "color:#f0f0f0", "color:snow", "color:ffffff"),
    *("color:rgb(255,255,254)", "color:rgb(100% 100% 100%)", "color:rgba(0,0,0,0)", "color:#0001"),
    *("color:hsl(0,0%,100%)", "color:hwb(0 100% 0%)", "color:oklch(1 0 0)", "color:lab(100 0 0)"),
    *("color:transparent", "color:canvas", "color:color-mix(in srgb,white 99%,black)"),
    *("-webkit-text-fill-color:transparent", "background:black", "color:#123456;background:#123457"),
    *("color:red;background-color:currentcolor", "color:white;background:linear-gradient(#fff,#fefefe)"),
    *("color:white;background:rgba(0,0,0,.01)", "color:white;text-shadow:0 0 1px white"),
    *("opacity:0", "opacity:.02", "opacity:1%", "color:#bbb;opacity:.2", "filter:opacity(0)"),
    *("filter:blur(40px)", "mask-image:linear-gradient(transparent,transparent)"),
    *("height:0;overflow:hidden", "max-height:1px;overflow:hidden", "width:0;overflow:hidden"),
    *("max-width:0;overflow-x:clip", "height:0;overflow:auto", "height:0;contain:paint"),
    *("position:absolute;left:-9999px", "position:absolute;left:-999px;width:900px"),
    *("position:fixed;top:-100em;height:9em;overflow:hidden", "position:absolute;right:200vw"),
    *("position:relative;left:5000px", "position:absolute;inset:-9999px auto auto 0"),
    *("margin-left:-9999px;width:600px", "margin:-9999px 0 0", "text-indent:-9999px;white-space:nowrap"),
    *("text-indent:-9999em", "text-indent:100%;white-space:nowrap;overflow:hidden"),
    *("position:absolute;clip:rect(0,0,0,0)", "position:absolute;clip:rect(1px 1px 1px 1px)"),
    *("clip-path:inset(50%)", "clip-path:circle(0)", "clip-path:polygon(0 0,0 0,0 0)"),
    *("transform:scale(0)", "transform:scaleY(.001)", "-webkit-transform:scale(0,0)", "scale:0"),
    *("transform:translateX(-9999px)", "transform:matrix(0,0,0,0,0,0)", "transform:rotateX(90deg)"),
    *("zoom:.01", "letter-spacing:-1em", "--a:none;display:var(--a)", "font-size:var(--unset,0px)"),
]
HIDDEN_TEMPLATES = [
    *("<svg>TEXT</svg>", "<svg><title><g>TEXT</g></title></svg>", "<svg><clipPath><text>TEXT</text></svg>"),
    *map(make_styled_element, HIDING_STYLES),
    *("<div hidden>TEXT</div>", "<template><p>TEXT</p></template>", "<dialog>TEXT</dialog>"),
    *("<details><summary></summary>TEXT</details>", "<details><p>TEXT</p></details>"),
    *("<div popover>TEXT</div>", "<datalist>TEXT</datalist>", "<svg><desc>TEXT</desc></svg>"),
    *("<svg width=0 height=0><text y=20>TEXT</text></svg>", "<svg><text y=20 fill=none>TEXT</text></svg>"),
    *("<marquee width=1 height=1>TEXT</marquee>", "<font color=white>TEXT</font>"),
    *("<font color=FFFFFF size=1>TEXT</font>", "<font color=fffffx>TEXT</font>"),
    make_table_cell("bgcolor=#336699", "<font color=#336699>TEXT</font>"),
    make_table_cell("bgcolor=black"),
    "<table bgcolor=navy><tr><td style='color:#000080'>TEXT</td></tr></table>",
    make_styled_element("width:0;height:0;border:0;padding:0", "textarea"),
    make_styled_element("color:white", "a href=https://example.org"),
    make_styled_element("float:left;height:0;overflow:hidden", "span"),
    make_styled_element(
        "color:white", inner=make_styled_element("color:inherit", "a href=https://example.org")
    ),
    make_styled_element("font-size:0", inner="<h1><b>TEXT</b></h1>"),
    HTML5_DOCTYPE + make_styled_element("font-size:0", inner=make_table_cell("")),
    make_nested_elements("font-size:0", "font-size:2em"),
    make_nested_elements("font-size:30%", "font-size:30%"),
    make_nested_elements("opacity:.2", "opacity:.2"),
    make_nested_elements("opacity:0", "opacity:1"),
    make_nested_elements("display:none", "display:block"),
    make_nested_elements("background:#222", "color:#222"),
    make_nested_elements("--ink:#fff", "color:var(--ink)"),
    make_nested_elements("background:url(a.png)", "background:white;color:white"),
    *map(
        make_styled_document,
        [".a{display:none}", "#c{font-size:0}", "div.a.b{color:#fff}", "[id^=c]{opacity:0}"],
    ),
    *map(
        make_styled_document,
        ["<!-- .a{display:none} -->", "/*}*/.a/**/{/*;*/display:none}", r".\61{display:none}"],
    ),
    *map(
        make_styled_document,
        [".a{display:none", "q,.a{display:none}", "@import 'x';.a{display:none}", ".A{opacity:0}"],
    ),
    *map(make_styled_document, ["#c{display:none}.a.b{display:block}", ".a{display:block}.b{display:none}"]),
    *map(
        make_styled_document,
        [".a{display:none!important}#c{display:block}", ".a{display:none}.a:hover{display:block}"],
    ),
    *map(
        make_styled_document,
        ["body>div:first-of-type{display:none}", ".a:not(.z){display:none}", ":is(.a,.z){opacity:0}"],
    ),
    *map(
        make_styled_document,
        ["@media screen{.a{display:none}}", "@media (min-width:481px){.a{display:none}}"],
    ),
    *map(
        make_styled_document,
        ["@media not print{.a{display:none}}", "@media (200px<width<=9999px){.a{display:none}}"],
    ),
    *map(make_styled_document, ["@supports (display:grid){.a{display:none}}", "@layer x{.a{display:none}}"]),
    *map(
        make_styled_document,
        ["body{.a{display:none}}", ".a{&.b{display:none}}", ":root{--s:0px}.a{font-size:var(--s)}"],
    ),
    make_styled_document(".a{display:none}@media (max-width:600px){.a{display:block!important}}"),
    make_styled_document(".a{display:none}@media print{.a{display:block}}"),
    make_styled_document(".z{content:'}'}.a{display:none}"),
    make_styled_document("@keyframes k{to{opacity:0}}.a{animation:k 0s forwards}"),
    make_styled_document(".a p{display:none}", "<div class=a><div><p>TEXT</p></div></div>"),
    make_styled_document("i+u,i~s{display:none}", "<i></i><b></b><s>TEXT</s>"),
    make_styled_document("q:nth-child(2n){display:none}", "<div><q></q><q>TEXT</q></div>"),
    make_styled_document("div:has(>i.z){display:none}", "<div><i class=z></i>TEXT</div>"),
    make_styled_document(".a{display:none!important}", "<div class=a style=display:block>TEXT</div>"),
    make_styled_document(".a{background:#000}.b{color:#000}", "<div class=a><p class=b>TEXT</p></div>"),
    "<div class=a>TEXT</div><style>.a{display:none}</style>",
    make_styled_document(
        "".join(f".x{number}{{display:none}}" for number in range(10_000)) + ".a{display:none}"
    ),
]
HIDDEN_WHEN_LONG = [
    *map(
        make_styled_element,
        ["mso-hide:all", "line-height:0", "position:absolute;color:white", "clip:rect(0,0,0,0)"],
    ),
    *(make_styled_element(style, "span") for style in ("max-height:0;overflow:hidden", "transform:scale(0)")),
    *(f"<div><{tag}>TEXT</{tag}></div>" for tag in ("video", "object", "noscript")),
    "<select><option></option><option>TEXT</option></select>",
    '<img src="cid:a" alt="TEXT">',
]
"""Templates that some mail clients display, or whose visibility cannot be determined without layout."""

VISIBLE_STYLES = [
    *("display:none;display:block", "display:nonesuch", "/*display:none*/", "x-display:none"),
    *("font-family:';display:none;'", "background:url(;display:none;)", "display:none none"),
    *("font-size:9px", "font-size:.7em", "font-size:xx-small", "font-size:-1px", "font-size:0;font:12px a"),
    *("font-size:max(0px,14px)", "font:0", "font-size:0;all:initial", "color:#999", "color:#ccc"),
    *("color:white;background:#036", "color:white;background:url(a.png)", "color:red;background:green"),
    *("color:white;background:linear-gradient(white,navy)", "color:white;background:rgba(0,0,0,.6)"),
    *("color:white;text-shadow:0 0 2px black", "color:white;-webkit-text-fill-color:black"),
    "color:transparent;background:linear-gradient(red,blue);-webkit-background-clip:text",
    *("color:white;box-shadow:inset 0 0 0 900px navy", "color:white;color:black", "opacity:.6"),
    *("height:0", "overflow:hidden", "height:0;min-height:9in;overflow:hidden"),
    *("max-height:200px;overflow:auto", "max-width:600px;overflow:hidden", "left:-9999px"),
    *("position:relative;left:-10px", "position:absolute;left:50%;margin-left:-300px", "text-indent:-2em"),
    *("clip-path:inset(0)", "clip-path:circle(60%)", "transform:scale(.9)", "zoom:0", "zoom:1"),
    *("letter-spacing:-1px", "display:var(--unset)", "filter:alpha(opacity=0)"),
]
VISIBLE_TEMPLATES = [
    "<svg><text y=20>TEXT</text></svg>",
    *map(make_styled_element, VISIBLE_STYLES),
    *("<details open>TEXT</details>", "<details><summary>TEXT</summary></details>"),
    *("<dialog open>TEXT</dialog>", "<div aria-hidden=true>TEXT</div>", "<font size=1>TEXT</font>"),
    *("<div hidden style=display:block>TEXT</div>", "<div bgcolor=black>TEXT</div>"),
    *("<body bgcolor=black text=white>TEXT", "<body background=a.png text=white>TEXT"),
    "<!--[if !mso]><!--><div>TEXT</div><!--<![endif]-->",
    make_table_cell("bgcolor=#003366", "<font color=white>TEXT</font>"),
    make_table_cell("background=a.png", "<font color=white>TEXT</font>"),
    make_table_cell(
        "style='font-size:0;line-height:0'",
        make_styled_element("display:inline-block;font-size:14px;line-height:1.5"),
    ),
    make_styled_element("font-size:0", inner="<font size=2>TEXT</font>"),
    make_styled_element("font-size:0;color:white", inner=make_table_cell("")),
    make_styled_element("color:white", inner="<a href=https://example.org>TEXT</a>"),
    HTML5_DOCTYPE + make_styled_element("color:ffffff"),
    HTML5_DOCTYPE + make_styled_element("height:1%;overflow:hidden"),
    HTML5_DOCTYPE + make_styled_element("font-size:1"),
    HTML5_DOCTYPE + make_styled_document(".A{display:none}"),
    make_nested_elements("font-size:0", "font-size:1rem"),
    make_nested_elements("font-size:0", "font:14px Arial", "span"),
    make_nested_elements("font-size:1px", "font-size:1500%"),
    make_nested_elements("visibility:hidden", "visibility:visible"),
    make_nested_elements("color:white", "color:#333"),
    make_nested_elements("background:black", "color:white"),
    make_nested_elements("background:black", "background:white"),
    make_nested_elements("text-indent:-9999px", "text-indent:0"),
    make_nested_elements("position:relative;left:-9999px", "position:relative;left:9999px"),
    make_nested_elements("height:0;overflow:hidden", "position:absolute"),
    make_nested_elements("transform:scale(.1);transform-origin:0 0", "font-size:160px"),
    *map(
        make_styled_document,
        [".z{display:none}", "p.a{display:none}", ".z .a{display:none}", "/*.a{display:none}*/"],
    ),
    *map(make_styled_document, [".a{display:none}.b{display:block}", "#c{display:block}.a.b{display:none}"]),
    *map(
        make_styled_document,
        [".a:hover{display:none}", ".a::before{display:none}", ".a,:bogus{display:none}"],
    ),
    *map(make_styled_document, [";.a{display:none}", "}.a{display:none}", ".z{content:'}.a{display:none}'}"]),
    *map(
        make_styled_document,
        ["@media print{.a{display:none}}", "@media screen and (max-width:600px){.a{display:none}}"],
    ),
    *map(
        make_styled_document,
        ["@media (prefers-color-scheme:dark){.a{color:#fff}}", "@media (bogus){.a{display:none}}"],
    ),
    *map(
        make_styled_document, ["@supports not (display:grid){.a{display:none}}", "@bogus{.a{display:none}}"]
    ),
    make_styled_document(".a{display:none}@media (min-width:600px){.a{display:block}}"),
    make_styled_document("@keyframes k{to{opacity:1}}.a{opacity:0;animation:k 0s forwards}"),
    make_styled_document(".a{display:none}", attributes=" media=print"),
    make_styled_document(".a{display:none}", attributes=" type=text/plain"),
    make_styled_document(".a{display:none}", "<div class=a style=display:block>TEXT</div>"),
    make_styled_document(".a{display:block!important}", "<div class=a style=display:none>TEXT</div>"),
    make_styled_document(".a{background:navy}", "<div class=a><font color=white>TEXT</font></div>"),
    make_styled_document(".a{color:black}", "<font class=a color=white>TEXT</font>"),
    make_styled_document("u+.a{display:none}"),
    "<template><style>.a{display:none}</style></template><div class=a>TEXT</div>",
]
VISIBLE_WHEN_SHORT = [
    *HIDDEN_WHEN_LONG,
    make_styled_element("height:40px;overflow:hidden"),
    make_styled_element("background:navy;height:90px", inner="")
    + make_styled_element("margin-top:-60px;color:white"),
]
