import pytest

from sendless.host.renderer.html.render import render
from tests.host.renderer.documents.files import docx, paragraph, read, run

WHITE = '<w:color w:val="FFFFFF"/>'
DARK = '<w:shd w:val="clear" w:fill="1F3864"/>'
STYLES = f"""
<w:style w:type="paragraph" w:styleId="Pale"><w:rPr>{WHITE}</w:rPr></w:style>
<w:style w:type="paragraph" w:styleId="Child"><w:basedOn w:val="Pale"/></w:style>
<w:style w:type="paragraph" w:styleId="Banner"><w:basedOn w:val="Pale"/><w:pPr>{DARK}</w:pPr></w:style>
<w:style w:type="character" w:styleId="Gone"><w:basedOn w:val="Gone"/><w:rPr><w:vanish/></w:rPr></w:style>
<w:style w:type="table" w:styleId="Grid"><w:tblStylePr><w:tcPr>{DARK}</w:tcPr></w:tblStylePr></w:style>
"""


def secret(properties, outer=""):
    return paragraph(run("secret", properties), outer)


def table(*rows, cell="", style=""):
    cells = ("".join(f"<w:tc><w:tcPr>{cell}</w:tcPr>{each}</w:tc>" for each in row) for row in rows)
    body = "".join(f"<w:tr>{row}</w:tr>" for row in cells)
    return f'<w:tbl><w:tblPr><w:tblStyle w:val="{style}"/></w:tblPr>{body}</w:tbl>'


def text_box(content, fill):
    box = f"<w:txbxContent>{content}</w:txbxContent>"
    shape = f'<a:wsp><a:spPr><a:solidFill><a:srgbClr val="{fill}"/></a:solidFill></a:spPr>{box}</a:wsp>'
    choices = f"<mc:Choice>{shape}</mc:Choice><mc:Fallback><a:shape>{box}</a:shape></mc:Fallback>"
    return paragraph(f"<w:r><mc:AlternateContent>{choices}</mc:AlternateContent></w:r>")


PICTURE = paragraph('<w:r><w:drawing><a:anchor behindDoc="1"><a:blip/></a:anchor></w:drawing></w:r>')
NEW_PAGE = paragraph('<w:r><w:br w:type="page"/></w:r>')
GONE = '<w:rStyle w:val="Gone"/>'
# Each is a hidden text, and its visible twin.
TRICKS = {
    "vanish": (secret("<w:vanish/>"), secret('<w:vanish w:val="0"/>')),
    "white": (secret(WHITE), secret(WHITE + DARK)),
    "highlight": (
        secret(WHITE + '<w:highlight w:val="white"/>'),
        secret(WHITE + '<w:highlight w:val="blue"/>'),
    ),
    "theme": tuple(
        secret(f'<w:color w:val="000000" w:themeColor="{name}"/>') for name in ("background1", "text1")
    ),
    "dark on dark": (secret('<w:color w:val="1F3864"/>', DARK), secret('<w:color w:val="auto"/>', DARK)),
    "no fill": (
        secret("<w:textFill><w:noFill/></w:textFill>"),
        secret("<w:textFill><w:solidFill/></w:textFill>"),
    ),
    "tiny": (secret('<w:sz w:val="2"/>'), secret('<w:sz w:val="12"/>')),
    "narrow": (secret('<w:w w:val="1"/>'), secret('<w:w w:val="80"/>')),
    "paragraph style": (secret("", '<w:pStyle w:val="Child"/>'), secret("", '<w:pStyle w:val="Banner"/>')),
    "character style": (secret(GONE), secret(GONE + '<w:vanish w:val="false"/>')),
    "cell": (table([secret(WHITE)]), table([secret(WHITE)], cell=DARK)),
    "table style": (table([secret(WHITE)], style="Other"), table([secret(WHITE)], style="Grid")),
    "text box": (text_box(secret(WHITE), "FFFFFF"), text_box(secret(WHITE), "000080")),
    "picture": (PICTURE + NEW_PAGE + secret(WHITE), PICTURE + secret(WHITE)),
}


@pytest.mark.parametrize(("hidden", "visible"), TRICKS.values(), ids=TRICKS)
def test_hidden_text_is_dropped_and_its_visible_twin_kept(hidden, visible):
    dropped, kept = (read(docx("Hello", each, styles=STYLES)) for each in (hidden, visible))
    assert ("secret" in dropped.text, dropped.hidden_dropped) == (False, True)
    assert (kept.text.count("secret"), kept.hidden_dropped) == (1, False)


def test_paragraphs_are_read_and_markup_in_them_is_only_text():
    assert read(docx("One", "a &lt;b hidden> c")) == ("word", "One\n\na <b hidden> c", False, False, 0, ())


@pytest.mark.parametrize(
    ("block", "html"),
    [
        (paragraph(run("9", "<w:strike/>") + run("0", "<w:strike/>") + run(" 80")), "<s>90</s> 80"),
        (paragraph(run("10") + run("2", '<w:vertAlign w:val="superscript"/>')), "10<sup>2</sup>"),
        (paragraph(run("CO") + run("2", '<w:vertAlign w:val="subscript"/>')), "CO<sub>2</sub>"),
        (
            paragraph(f'<w:hyperlink r:id="hyperlink">{run("Ter") + run("ms")}</w:hyperlink>'),
            '<a href="https://example.com/terms">Terms</a>',
        ),
        (
            paragraph(
                '<w:r><w:fldChar w:fldCharType="begin"/><w:instrText>HYPERLINK "https://a.example"</w:instrText>'
                f'</w:r>{run("Pay")}<w:r><w:fldChar w:fldCharType="end"/></w:r>{run(" now")}'
            ),
            '<a href="https://a.example">Pay</a> now',
        ),
        (
            table(map(paragraph, "abc"), [paragraph("d"), "<w:p/>", paragraph("f") + paragraph("g")]),
            "<table border=1><tr><td>a<td>b<td>c<tr><td>d<td><td>f g</table>",
        ),
    ],
)
def test_formatting_reads_as_it_does_in_mail(block, html):
    assert read(docx(block)).text == render(html, keep_links=True).text


def test_tracked_changes_say_what_they_are():
    changes = f"<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>{run('60')}</w:ins>"
    assert read(docx(paragraph(run("Net ") + changes))).text == "Net [deleted: 30][inserted: 60]"


def test_list_items_have_their_real_labels():
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/>'
        f'<w:numFmt w:val="{form}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for depth, (form, label) in enumerate(
            [("decimal", "%1."), ("lowerLetter", "%1(%2)"), ("upperRoman", "%3)"), ("bullet", "o")]
        )
    )
    numbering = f"""<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
        <w:num w:numId="2"><w:abstractNumId w:val="0"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num>"""
    items = [(1, 0), (1, 1), (1, 1), (1, 2), (1, 2), (1, 3), (1, 0), (1, 1), (2, 0), (2, 0)]
    blocks = (
        paragraph("x", f'<w:numPr><w:ilvl w:val="{d}"/><w:numId w:val="{n}"/></w:numPr>') for n, d in items
    )
    labels = read(docx(*blocks, numbering=numbering)).text.split()[::2]
    assert labels == ["1.", "1(a)", "1(b)", "I)", "II)", "-", "2.", "2(a)", "7.", "8."]


def test_only_the_headers_and_notes_that_a_page_shows_are_read():
    data = docx(
        paragraph(run("Body") + '<w:r><w:footnoteReference w:id="5"/></w:r>'),
        '<w:sectPr><w:headerReference w:type="default" r:id="header"/>'
        '<w:footerReference w:type="even" r:id="footer"/></w:sectPr>',
        header=paragraph("Draft"),
        footer=paragraph("unused"),
        footnotes="".join(f'<w:footnote w:id="{n}">{paragraph(f"Note {n}")}</w:footnote>' for n in (4, 5)),
    )
    assert read(data).text == "[header] Draft\n\nBody[footnote 1]\n\n[footnote 1] Note 5"


def test_a_long_document_stops_at_the_limit():
    document = read(docx(*["Ten chars."] * 1000), limit=100)
    assert (len(document.text), document.truncated) == (100, True)
