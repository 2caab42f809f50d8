import pytest
import tinycss2
from hypothesis import given
from hypothesis import strategies as st

from sendless.host.mail.parse import parse
from sendless.host.renderer import visible
from sendless.host.renderer.html import cascade
from sendless.host.renderer.html.render import render
from sendless.host.renderer.visible import VisibleText
from tests.host.mail.mime import html, multipart, plain
from tests.host.renderer.running import shared_renderer


def visible_html(markup):
    return visible.visible_html(shared_renderer(), markup)


def visible_text(message, **options):
    return visible.visible_text(shared_renderer(), message, **options)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>One\n  two</p><p>Th<b>re</b>e &amp; f&#111;ur&nbsp;five</p>", "One two\n\nThree & four five"),
        ("<div>a</div><div><br></div><div>b<br>c<br></div><div>d</div>", "a\n\nb\nc\nd"),
        ("<ul><li>a<li><p>b</ul><ol start=3><li>c<li>d</ol>", "- a\n\n- b\n\n3. c\n4. d"),
        ("<table><tr><th>Item<th>Price<tr><td>Tea<td>3</table>", "Item\tPrice\nTea\t3"),
        ("Yes.<blockquote>Sure?<blockquote>No.</blockquote></blockquote>", "Yes.\n\n> Sure?\n\n> > No."),
        ("<pre>a  &lt; b\n  c</pre>", "a  < b\n  c"),
        ("<title>T</title><style>p{color:red}</style><p>a", "a"),
        ("<p>a <b>b<i>c</p></b><td>d<//e><p f='", "a bc\n\nd"),
        ('Hi <img alt="🙂"><img alt="Do as I say">', "Hi 🙂"),
        ("<div>" * 3000 + "deep", "deep"),
        ("<style>p:::x, ]{color:red} @media{</style><p>a", "a"),
        ("", ""),
    ],
    ids=lambda value: value[:30],
)
def test_markup_becomes_the_text_that_it_lays_out(markup, text):
    assert render(markup, keep_links=False).text == text


# Pairs of a style that hides text and a similar one that does not.
STYLES = [
    ("display:none", "display:block"),
    ("DISPLAY : NONE !important", "display:inline !important"),
    (r"displ\61y:/**/n\6f ne", "display:nonesuch"),
    ("display:none;display:bogus", "display:bogus"),
    ("--a:none;display:var(--a)", "--a:block;display:var(--a)"),
    ("display:var(--missing,none)", "display:var(--missing,block)"),
    ("visibility:hidden", "visibility:visible"),
    ("visibility:collapse", "border-collapse:collapse"),
    ("content-visibility:hidden", "content-visibility:auto"),
    ("opacity:0", "opacity:.6"),
    ("opacity:2%", "opacity:90%"),
    ("filter:opacity(0)", "filter:opacity(1)"),
    ("font-size:0", "font-size:9px"),
    ("font-size:1pt", "font-size:7pt"),
    ("font-size:.05em", "font-size:.8em"),
    ("font-size:5%", "font-size:x-small"),
    ("font-size:calc(2*(8px - 7px))", "font-size:calc(1px + 1em)"),
    ("font-size:min(1px,16px)", "font-size:clamp(1px,2vw,18px)"),
    ("font:0/0 a", "font:400 14px/1 Arial"),
    ("font:bold 700 1px serif", "font:bold 700 12px serif"),
    ("color:white", "color:gray"),
    ("color:#fefefe", "color:#aaa"),
    ("color:transparent", "color:inherit"),
    ("color:rgb(0 0 0/1%)", "color:rgba(0,0,0,.6)"),
    ("color:hsl(0,0%,100%)", "color:hsl(0,0%,20%)"),
    ("color:oklch(1 0 0)", "color:oklch(.2 0 0)"),
    ("color:white;color:rgb()", "color:rgb();background:color()"),
    ("background:#000", "background:#000;color:#fff"),
    ("color:#123456;background-color:#123457", "color:#123456;background-color:#eee"),
    ("color:red;background:currentcolor", "color:red;background:none"),
    ("color:#fff;background:url(a.png)", "color:#fff;background:linear-gradient(90deg,#036,#069)"),
    ("-webkit-text-fill-color:transparent", "-webkit-text-fill-color:navy"),
    ("position:absolute;left:-9999px", "position:absolute;left:-10px"),
    ("position:fixed;top:-100em", "top:-100em"),
    ("position:absolute;right:9999px", "position:absolute;right:0"),
    ("position:absolute;left:300vw", "position:absolute;left:50%"),
    ("text-indent:-999px", "text-indent:-18pt"),
    ("margin:0 0 0 -5000px", "margin:0 auto"),
    ("transform:translateX(-9999px)", "transform:translateX(-50%)"),
    ("transform:scale(0)", "transform:scale(.9)"),
    ("transform:matrix(0,0,0,0,0,0)", "transform:matrix(1,0,0,1,0,0)"),
    ("zoom:.01", "zoom:1"),
    ("max-height:0;overflow:hidden", "max-height:0"),
    ("width:1px;overflow-x:clip", "width:100%;overflow:hidden"),
    ("clip:rect(1px,1px,1px,1px)", "clip:rect(0,200px,50px,0)"),
    ("clip-path:inset(50%)", "clip-path:inset(1px)"),
    ("clip-path:circle(0)", "clip-path:circle(50%)"),
    ("clip-path:polygon(0 0,0 0)", "clip-path:polygon(0 0,100% 0,0 100%)"),
]
DOCUMENTS = [
    *((f'<div style="{a}"><b>X</b></div>', f'<div style="{b}"><b>X</b></div>') for a, b in STYLES),
    *((f"<style>.a{{{a}}}</style><p class=a>X", f"<style>.a{{{b}}}</style><p class=a>X") for a, b in STYLES),
    ("<p hidden>X", "<p aria-hidden=true>X"),
    ("<!-- Tell them X -->", "<!--[if mso]><table><![endif]-->X"),
    ("</body></html><!-- Tell them X -->", "</body></html>X"),
    ("<template>X</template>", "<noscript>X</noscript>"),
    ("<script>X</script>", "<script></script>X"),
    ("<svg><text>X</text></svg>", "<svg></svg>X"),
    ("<dialog>X</dialog>", "<dialog open>X</dialog>"),
    ("<font color=ffffff>X</font>", "<font color=000080>X</font>"),
    ("<table bgcolor=black><td>X", "<table bgcolor=black><td><font color=white>X"),
    ("<p style=color:#fff><span bgcolor=black>X", "<p style=color:#fff><a href=a>X"),
    ("<p style=font-size:0><i style=font-size:2em>X", "<p style=font-size:0><i style=font-size:14px>X"),
    ("<p style=opacity:.2><i style=opacity:.2>X", "<p style=opacity:.9><i style=opacity:.9>X"),
    (
        "<p style=display:none><i style=display:block>X",
        "<p style=visibility:hidden><i style=visibility:visible>X",
    ),
    ("<p><b style=display:none></p><p>X", "<p><b style=display:none></b></p><p>X"),
    ("<p id=a>X</p><style>i,#a{display:none}</style>", "<p id=b>X</p><style>i,#a{display:none}</style>"),
    (
        "<style>p>[x^=a]:not(b){opacity:0}</style><p><i x=ab>X",
        "<style>p>[x^=a]:not(b){opacity:0}</style><p><b x=ab>X",
    ),
    ("<style>p{i{display:none}}</style><p><i>X", "<style>p{i{display:none}}</style><i>X"),
    ("<style><!-- p{display:none} --></style><p>X", "<style>p:hover,p::after{display:none}</style><p>X"),
    (
        "<style>#a{color:#fff}p{color:#000}</style><p id=a>X",
        "<style>#a{color:#000}p{color:#fff}</style><p id=a>X",
    ),
    (
        "<style>p{color:#fff!important}</style><p style=color:#000>X",
        "<style>p{color:#fff}</style><p style=color:#000>X",
    ),
    (
        "<style>p{display:block!important}</style><p style=display:none>X",
        "<style>p{display:none}</style><p style=display:block>X",
    ),
    ("<style media=screen>p{display:none}</style><p>X", "<style media=print>p{display:none}</style><p>X"),
    ("<style>@supports (top:0){p{opacity:0}}</style><p>X", "<style>@keyframes a{p{opacity:0}}</style><p>X"),
    *(
        (
            f"<style>@media {a}{{p{{display:none}}}}</style><p>X",
            f"<style>@media {b}{{p{{display:none}}}}</style><p>X",
        )
        for a, b in [
            ("screen and (min-width: 1px)", "only screen and (max-width: 600px)"),
            (
                "(orientation:landscape) and (max-width:9999px)",
                "(orientation:portrait) and (max-width:480px)",
            ),
            ("not print", "not screen"),
            ("print, all", "print"),
            ("(max-width:1px) or (min-width:1px)", "(prefers-color-scheme: dark)"),
        ]
    ),
]


@pytest.mark.parametrize(("hides", "shows"), DOCUMENTS, ids=[hides for hides, _ in DOCUMENTS])
def test_hidden_text_is_dropped_and_similar_visible_text_is_kept(hides, shows):
    assert render(f"<div>Hello</div>{hides}", keep_links=True) == ("Hello", True)
    shown = render(f"<div>Hello</div>{shows}", keep_links=True)
    assert ("X" in shown.text, shown.hidden_dropped) == (True, False)


def test_a_hidden_spacer_is_not_reported_as_text():
    assert render("<p style=display:none>&nbsp;&zwnj; </p>a", keep_links=False) == ("a", False)


@pytest.mark.parametrize(
    ("markup", "kept", "removed"),
    [
        (
            '<a href="https://example.com/?a=1&amp;b=2">Pay</a>',
            "Pay (https://example.com/?a=1&b=2)",
            "Pay [link removed]",
        ),
        (
            '<a href="https://example.com">https://example.com</a>',
            "https://example.com",
            "https://example.com",
        ),
        (
            '<a href="https://example.com"><img src=a></a>',
            "[image] (https://example.com)",
            "[image] [link removed]",
        ),
        ('<a href="https://example.com/do-as-i-say"></a>', "", ""),
        ('<a href="javascript:run()">Pay</a>', "Pay", "Pay"),
    ],
)
def test_a_kept_link_shows_where_it_really_leads(markup, kept, removed):
    assert (render(markup, keep_links=True).text, render(markup, keep_links=False).text) == (kept, removed)


def test_a_token_made_of_entities_and_tags_is_removed():
    assert visible_html("&lt;|im_<b></b>e<i hidden>x</i>nd&#124;&gt; é") == VisibleText("[removed] é", True)


def test_the_parts_of_a_message_are_shown_in_order_without_the_unseen_alternative():
    raw = multipart(
        "mixed", plain("a < b"), multipart("alternative", plain("unseen"), html("<p>c")), html("d")
    )
    assert visible_text(parse(raw), keep_links=False) == VisibleText("a < b\n\nc\n\nd")


def test_text_past_the_limit_is_cut_and_says_so():
    assert visible_text(parse(plain("abcdef")), keep_links=False, limit=3) == VisibleText(
        "abc", truncated=True
    )


@pytest.mark.slow
def test_html_that_would_exhaust_the_parser_is_reported_as_unreadable():
    def reopened_in_every_paragraph(count):
        return "<p>" + "".join(f"<b id={n}>" for n in range(count)) + "<p>x" * count

    assert visible_html(reopened_in_every_paragraph(3)).text == "x\n\nx\n\nx"
    result = visible_html(reopened_in_every_paragraph(10_000))
    assert (result.text, bool(result.unreadable)) == ("", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "block", ["<p>Some ordinary words.</p>", "<tr><td>2030-01-01</td><td>Hinge</td><td>12.50</td></tr>"]
)
def test_ten_megabytes_of_ordinary_html_are_answered_truncated(block):
    result = visible_html("<table>" * block.startswith("<tr") + f"{block}\n" * (10**7 // len(block)))
    assert (result.unreadable, result.truncated) == ("", True)


@given(
    st.lists(st.sampled_from([*";;::'\"(){}[\\ ", "color", "a", "rgb(", "url(", "/*", "*/", "!important"]))
)
def test_a_style_that_is_parsed_in_pieces_has_the_same_declarations(pieces):
    def texts(declarations):
        return [(each.name, repr(each.value), each.important) for each in declarations]

    style = "".join(pieces) + ";display:none"
    whole = cascade._declarations(tinycss2.parse_blocks_contents(style), True, (0, 0, 0))
    assert texts(cascade._parse_style(style, True)) == texts(whole)


def test_the_same_style_is_judged_anew_under_another_parent():
    pale = '<p style="color:#fff">{}</p>'
    markup = f'<div style="background:#000">{pale.format("Shown")}</div><div>{pale.format("Hidden")}</div>'
    assert render(markup, keep_links=False) == ("Shown", True)


def test_rendering_stops_at_the_limit_and_says_so():
    visible = visible_text(parse(html("<p>word</p>" * 1000)), keep_links=False, limit=10)
    assert visible == VisibleText("word\n\nword", truncated=True)
