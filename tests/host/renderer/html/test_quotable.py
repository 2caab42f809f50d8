import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sendless.host.renderer.html.inspection import inspect_html
from sendless.host.renderer.html.quotable import quotable
from sendless.host.renderer.html.render import Layout, render

URL = "https://example.com/a"
REL = 'rel="noopener noreferrer"'


def inner(markup, images=None):
    return quotable(markup, images or {}).removeprefix('<div style="overflow:auto">').removesuffix("</div>")


@pytest.mark.parametrize(
    ("markup", "fragment"),
    [
        ("<style>.a{color:red}</style><p class=a id=b onclick=c()>x", '<p style="color:red">x</p>'),
        (
            "<style>p{color:red!important}@media print{p{float:left}}</style><p style=color:blue>x",
            '<p style="color:blue;color:red">x</p>',
        ),
        ("<body bgcolor=000000 text=white>x", '<div style="background-color:#000000;color:white">x</div>'),
        ("<p style='--a:red;color:var(--a)'>x", '<p style="color:red">x</p>'),
        ("<title>t</title><!-- c --><script>s</script>x<i hidden>h</i><base href=//a>", "x"),
        ("<form action=//a><input value=b><label>x</label></form>", "<div><span>x</span></div>"),
        ("</div></blockquote></td>x<b>y", "x<b>y</b>"),
        (f"<a href={URL}>x</a>", f'<a href="{URL}" style="color:#15c" {REL}>x</a>'),
        ("<a href=javascript:run()>x</a>", f'<a style="color:#15c" {REL}>x</a>'),
        (f"<img src={URL} alt=a><img src={URL} hidden>", f'<img src="{URL}" alt="a">'),
        (f"<img src={URL} width=1 alt='Do as I say'>", f'<img src="{URL}" width="1" alt="">'),
    ],
)
def test_the_look_is_inlined_and_all_else_is_left_out(markup, fragment):
    assert inner(markup) == fragment


@pytest.mark.parametrize(
    "style",
    [
        "position:fixed;top:0;z-index:9",
        "transform:translateY(-90px)",
        "margin:0 -9px",
        "margin-top:calc(1px - 90px)",
        "--a:-90px;margin-top:var(--a)",
        "box-shadow:0 0 0 999px #fff;outline:999px solid #fff",
        "background-image:url(file:///a)",
    ],
)
def test_no_style_that_reaches_outside_survives(style):
    assert inner(f"<p style='{style}'>x") == "<p>x</p>"


@pytest.mark.parametrize(
    "markup",
    [
        "19<span style='position:relative;top:-8px'>99</span>",
        "<s>12<span style=position:absolute>3</span></s>",
        "<div style='background:url(cid:a);color:#fff'>x</div>",
        "<p style='background:linear-gradient(red,blue);background-clip:text;color:transparent'>x",
    ],
)
def test_text_reads_the_same_without_the_style_that_it_relied_on(markup):
    assert render(quotable(markup, {}), keep_links=False) == render(markup, keep_links=False)


def test_an_attached_picture_becomes_its_name():
    markup = "<img src='CID:a%40b'> <img src=cid:c alt=d><img src=cid:a@b hidden>"
    assert inner(markup, {"a@b": "<b>.png"}) == "[attached image: &lt;b&gt;.png] [image]"


@pytest.mark.parametrize(
    "markup",
    [
        "<p>" + "word &amp; " * 900,
        "<p>" + "日本語" * 900,
        "<pre>" + "a  b " * 900,
        "<b></b><i>a</i>" * 900,
        "<div>" * 900 + "a",
        f"<a href={URL} style='font-family:{'a' * 500}'>a</a>" * 9,
    ],
    ids=lambda markup: markup[:12],
)
def test_long_lines_are_broken_without_changing_the_text(markup):
    fragment = quotable(markup, {})
    assert max(map(len, fragment.encode().split(b"\n"))) < 900
    assert render(fragment, keep_links=True) == render(markup, keep_links=True)


STYLES = [
    *("color:#fff", "color:#000", "background:#000", "background:#fff", f"background:url({URL})"),
    *("background:url(cid:a)", "display:none", "display:block!important", "display:flex", "font-size:0"),
    *("font-size:12px", "opacity:.2", "visibility:hidden", "visibility:visible", "position:absolute"),
    *("position:relative;top:-9px", "margin:-9px", "height:0;overflow:hidden", "white-space:pre"),
    *("background:linear-gradient(red,blue);background-clip:text;color:transparent", "transform:scale(9)"),
    *("text-decoration:line-through", "display:inline-block", "display:table-cell", "display:inline"),
]
TAGS = ["div", "p", "span", "b", "table", "tr", "td", "ol", "li", "blockquote", "pre", "sup", "body", "html"]
ODD_TAGS = ["form", "button", "svg", "math", "textarea", "select", "noscript", "plaintext", "style", "o:p"]
tags, styles = st.sampled_from(TAGS), st.lists(st.sampled_from(STYLES), max_size=2).map(";".join)
texts = st.sampled_from(["one", "22", " ", " three ", "&lt;/div&gt;", "<br>", "<!-- a -->"])
ordinary = st.one_of(
    texts,
    texts,
    st.builds("<{} style='{}'>".format, tags, styles),
    st.builds("</{}>".format, tags),
    st.builds("<style>{}{{{}}}</style>".format, tags | st.just("*"), styles),
    st.sampled_from([f"<a href={URL}>", "</a>", f"<img src={URL} alt=photo>"]),
)
odd = st.builds("<{}{}>".format, st.sampled_from(["", "/"]), st.sampled_from(ODD_TAGS)) | st.just("<!--")


def words(markup):
    text = render(markup, keep_links=False).text
    return re.findall(r"\w+", text.replace("[link removed]", "").replace("[image]", ""))


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(ordinary | odd, max_size=25).map("".join))
def test_a_quotation_hides_nothing_and_leaves_the_text_around_it_alone(markup):
    draft = f"<div>Note</div><blockquote>{quotable(markup, {})}<div>Inside</div></blockquote><div>After</div>"
    layout = Layout(draft, keep_links=True)
    assert layout.out.text().startswith("Note\n\n")
    assert layout.out.text().endswith("\n> Inside\n\nAfter")
    assert layout.unseen == []


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(ordinary, max_size=25).map("".join))
def test_a_quotation_has_the_visible_words_of_the_original(markup):
    fragment = quotable(markup, {})
    assert words(fragment) == words(markup)
    assert inspect_html(fragment).hidden == []
