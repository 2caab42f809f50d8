"""Text whose meaning depends on how it is laid out."""

import pytest

from sendless.host.mail.sanitize import clean
from sendless.host.renderer.html.render import render
from sendless.host.renderer.html.tables import MAX_COLUMNS

PICTURE = "src=https://example.com/a.png"
LONG = "Words that go on. " * 15 + "End."


def read(markup):
    return clean(render(markup, keep_links=False).text, keep_links=False)


def cases(*pairs):
    return pytest.mark.parametrize(("markup", "text"), pairs, ids=[markup[:70] for markup, _ in pairs])


@cases(
    ("Pay <s>90</s> 70", "Pay ~~90~~ 70"),
    ("<strike>a</strike><del> b </del><ins>c</ins>", "~~a b~~ c"),
    ("<del>one <b>two</b><br>three</del>.", "~~one two~~\n~~three~~."),
    ("<style>.old{text-decoration:red line-through}</style><div class=old><p>a<p>b", "~~a~~\n\n~~b~~"),
    ("<i style='text-decoration-line:underline line-through'>a</i>", "~~a~~"),
    ("<s>a <u style=text-decoration:none>b</u></s>", "~~a b~~"),
    ("<s style=text-decoration:none>a</s> <u>b</u><s> </s>", "a b"),
    ("<table><tr style=text-decoration:line-through><td>a<td>b<tr><td>c<td>d", "~~a~~\t~~b~~\nc\td"),
    ("<ol><li><s>a</s></ol><pre><s>b\nc</s></pre>", "1. ~~a~~\n\n~~b~~\n~~c~~"),
    ("<s>https://example.com/old</s>", "~~[link removed]~~"),
)
def test_struck_text_is_marked_on_each_line(markup, text):
    assert read(markup) == text


@cases(
    ("<sup>$</sup>19<sup>99</sup> each", "$19^99 each"),
    ("10<sup><b>-</b>6</sup>, x<sup>n+1</sup>, 2<sup>2<sup>3</sup></sup>", "10^-6, x^(n+1), 2^(2^3)"),
    ("Up 12<sup><a href=#note>3</a></sup>.<br><sup>3</sup>Estimated", "Up 12^3.\n^3 Estimated"),
    ("5<sup><a href=https://example.com>1</a></sup>", "5^1 [link removed]"),
    (
        "1<sup>st</sup>, 2<sup>e</sup>, Acme<sup>®</sup>, a<sup>*</sup>, b<sup>[1]</sup>",
        "1st, 2e, Acme®, a*, b[1]",
    ),
    ("$19<sup>.99</sup>, 10⁶ m², x₁", "$19.99, 10⁶ m², x₁"),
    ("H<sub>2</sub>O, 101<sub>2</sub>, x<sub>i</sub>", "H2O, 101_2, x_i"),
    ("<sup>Offer ends when the stock runs out.</sup>", "Offer ends when the stock runs out."),
    ("19<span style=vertical-align:super>99</span>", "19^99"),
    ("19<span style='vertical-align:top;font-size:60%'>99</span>", "19^99"),
    ("19<small style='vertical-align:text-top;display:inline-block'>99</small>", "19^99"),
    ("19<span style='position:relative;top:-.5em;font-size:smaller'>99</span>", "19^99"),
    ("19<span style='vertical-align:6px;font-size:10px'>99</span>", "19^99"),
    ("19<span style=vertical-align:top>99</span>", "1999"),
    ("19<span style='position:relative;top:-1px'>99</span>", "1999"),
    ("<table><td style='vertical-align:top;font-size:9px'>a", "a"),
)
def test_raised_and_lowered_text_does_not_join_its_neighbour(markup, text):
    assert read(markup) == text


@cases(
    ("<table><tr><td><th>In<th>Out<tr><td>Fee<td>&nbsp;<td>4<tr><td><td>7<td>", "\tIn\tOut\nFee\t\t4\n\t7"),
    ("<table><tr><td>In<td>Out<tr><td><p>&nbsp;<td><p>4", "In\tOut\n\t4"),
    ("<table><tr><td>a<td>b<td>c<tr><td colspan=2>Sum<td>9", "a\tb\tc\nSum\t\t9"),
    ("<table><tr><td rowspan=2>a<td>b<td rowspan=3>c<td>d<tr><td>e<td>f<tr><td>g", "a\tb\tc\td\n\te\t\tf\ng"),
    ("<table><thead><tr><td rowspan=0>a<td>b<tr><td>c<tbody><tr><td>d<td>e", "a\tb\n\tc\nd\te"),
    ("x<table><tr><td><p>a<td><div>b</div><tr><td>c<br>d<td><p>e<p>f</table>y", "x\n\na\tb\nc d\te f\n\ny"),
    ("<table border><tr><td>a<br>b<td><td><pre>c\td</pre>", "a b\t\tc d"),
    (f"<table><tr><th>a<th>b<tr><td>c<td><p>{LONG}<p>d", f"a\tb\nc\t{LONG} d"),
    ("<table><tr><td>a<td hidden>x<td>b<tr><td>c<td>d", "a\tb\nc\td"),
    ("<table><tr><td>a<td>b<td>c<tr><td>d<td style=visibility:hidden>x<td>e", "a\tb\tc\nd\t\te"),
    ("<table><tr><td colspan=999999999>a<td>b<tr><td>c", "a\tb\nc"),
    ("<table><td><p>x</p><table><tr><td>a<td>b<tr><td><td>c</table></table>", "x\n\na\tb\n\tc"),
    ("<blockquote><table><tr><td>a<td>b<tr><td><td>c", "> a\tb\n> \tc"),
    ("<table><tr><td colspan=3><p>x<p>y<tr><td><td>a<td>b<tr><td><td>c<td>d", "x\n\ny\n\na\tb\nc\td"),
)
def test_a_data_table_keeps_its_columns(markup, text):
    assert read(markup) == text


@cases(
    ("<table role=presentation><tr><td><p>a<td><td><p>b<tr><td><td><td>c", "a\n\nb\n\nc"),
    ("<table><tr><td width=20>&nbsp;<td><p>a<p>b<td width=20><tr><td><td>c<td>", "a\n\nb\n\nc"),
    ("<table><tr><td><td>a<td>&nbsp;<td><td>b", "a\tb"),
    ("<table><tr><td><p>a<td><table><td><p>b</table><tr><td><td>c", "a\n\nb\n\nc"),
    ("<table><tr><td><div>a<br>b</div><td><div>c<br>d</div>", "a\nb\nc\nd"),
    (f"<table><tr><td><p>{LONG}<td><p>a", f"{LONG}\n\na"),
    ("<table>" + "<tr><td><h2>a</h2>b<td><h2>c</h2>d" * 2, "a\n\nb\n\nc\n\nd\n\na\n\nb\n\nc\n\nd"),
)
def test_a_layout_table_reads_as_paragraphs(markup, text):
    assert read(markup) == text


def test_empty_cells_add_a_bounded_number_of_tabs():
    markup = "<table><tr>" + "<td>a" * 500 + "<tr><td colspan=499><td>b"
    assert read(markup).endswith("\n" + "\t" * MAX_COLUMNS + "b")


def test_a_table_that_is_cut_at_the_limit_keeps_its_columns():
    text = render("<table><tr><td>a<td>b" + "<tr><td><td><p>c" * 1000, False, limit=7).text
    assert text == "a\tb\n\tc\n\tc"


@cases(
    *(
        (f"<span style='{style}'>12</span><span style='{style}'>3</span>", text)
        for style, text in [
            ("display:inline-block", "12 3"),
            ("display:block", "12\n3"),
            ("display:table-cell", "12\t3"),
            ("float:left", "12 3"),
            ("padding:0 8px", "12 3"),
            ("padding:8px 1px", "123"),
            ("display:inline", "123"),
        ]
    ),
    ("<div style=display:flex><b>12</b><div>3</div></div>x", "12\t3\nx"),
    ("<div style='display:flex;flex-direction:column'><b>12</b><b>3</b></div>", "12\n3"),
    ("See <b style=display:inline-block>this</b>.", "See this."),
)
def test_separate_boxes_do_not_run_together(markup, text):
    assert read(markup) == text


@cases(
    ("<ol type=A start=26><li>x<li>y", "Z. x\nAA. y"),
    ("<ol type=i start=3><li>x<li>y<li value=49>z<li type=I>w", "iii. x\niv. y\nxlix. z\nL. w"),
    ("<style>ol{list-style:inside lower-latin}</style><ol type=I><li>x", "a. x"),
    ("<ul style=list-style-type:decimal-leading-zero><li>x", "01. x"),
    ("<ol reversed><li>x<li hidden>-<li>y", "2. x\n1. y"),
    ("<ol reversed type=a start=1><li>x<li>y<li>z", "a. x\n0. y\n-1. z"),
    ("<ol><li><li style=display:none>-<li>x", "2. x"),
    ("<ol style=list-style:none><li>x<li style=list-style-type:square>y", "x\n- y"),
    ("<ul><li style=display:inline>x<li style=display:inline>y", "x y"),
    ("<ol><li>x<ol type=a><li>y<ul><li>z</ul></ol><li>w", "1. x\n  a. y\n    - z\n2. w"),
    ("<p><![if !supportLists]><span>b)<span style='font:7pt a'>&nbsp; </span></span><![endif]>x", "b) x"),
)
def test_a_list_item_has_the_label_that_a_person_sees(markup, text):
    assert read(markup) == text


@cases(
    (f"<img {PICTURE} alt='Half  price'><img {PICTURE}>", "[image: Half price] [image]"),
    (f"<p style=font-size:0><img {PICTURE} width=3% alt='a] b'>", "[image: a) b]"),
    (f"x<img {PICTURE} alt=''>", "x"),
    (f"<img {PICTURE} alt=''><img {PICTURE} alt=''>", "[image]"),
    ("<table background=https://example.com/a.png><td>&nbsp;", "[image]"),
    (f"<img {PICTURE} width=1 height=1 alt=a><img {PICTURE} style=height:2px>", ""),
    ("<img src=https://example.com/spacer.gif><img src=https://example.com/open?u=1>", ""),
    (f"<img {PICTURE} hidden><p style=opacity:0><img {PICTURE} alt=a>", ""),
    (f"Hi<img {PICTURE} alt=🙂>", "Hi🙂"),
    (f"<img {PICTURE} alt={'a' * 101}>", f"[image: {'a' * 99}…]"),
    (f"<img {PICTURE} alt={'a' * 100}>" * 7, f"[image: {'a' * 100}] " * 6 + "[image]"),
)
def test_a_noticeable_picture_is_marked(markup, text):
    assert read(markup) == text


@cases(
    ("<a href='HTTP://example.com/a b'>Get <b>it</b></a>.", "Get it [link removed]."),
    ("<a href=https://example.com><p>a</p><p>b</p></a><p>c", "a\n\nb [link removed]\n\nc"),
    ("<a href=https://example.com/t>https://exam<wbr>ple.com/a</a>", "[link removed]"),
    ("<a href=https://example.com/t>www.example.com</a>", "[link removed]"),
    ("<a href=https://example.com/t>example.com</a>", "example.com [link removed]"),
    (f"<a href=https://example.com><img {PICTURE} alt=Shop></a>", "[image: Shop] [link removed]"),
    (f"x <a href=https://example.com><img {PICTURE} alt=''></a>", "x [image] [link removed]"),
    (f"x<a href=https://example.com><img {PICTURE} width=1><i hidden>y</i></a>", "x"),
    ("<a href=https://example.com><table><td><a href=https://example.com>a", "a [link removed]"),
    ("<a href=#top>Top</a> <a name=a>b</a>", "Top b"),
    ("<a href='mailto:a@example.com?subject=b'>A@example.com</a>", "A@example.com"),
    ("<a href=mailto:b@example.com>a@example.com</a>", "a@example.com [link removed]"),
    ("<a href=tel:+442079460000>020 7946 0000</a>", "020 7946 0000"),
    ("<a href=tel:+442079460000>Call</a>", "Call [link removed]"),
)
def test_a_removed_link_leaves_one_mark(markup, text):
    assert read(markup) == text
