import pytest

from sendless.host.renderer.html.inspection import inspect_html


@pytest.mark.parametrize(
    "source",
    [
        '<div dir="auto">a<wbr>b</div><div class="gmail_signature" data-smartmail="gmail_signature">c</div>',
        '<div class="gmail_quote"><div dir="ltr" class="gmail_attr">A wrote:<br></div>'
        '<blockquote class="gmail_quote" style="margin:0px 0px 0px 0.8ex;'
        'border-left:1px solid rgb(204,204,204);padding-left:1ex">b</blockquote></div>',
        "<table border=1 cellpadding=4 bgcolor=#eee role=presentation><td colspan=2 valign=top>a</table>",
        "<ol type=a start=3><li><s>a</s> 1<sup>2</sup></ol><img src=cid:a alt=Logo>",
        "<a href=https://example.com target=_blank rel='noopener noreferrer'>a</a>",
    ],
)
def test_ordinary_markup_lists_nothing_as_hidden(source):
    assert inspect_html(source).hidden == []


@pytest.mark.parametrize(
    ("source", "hidden"),
    [
        ("<p role='the code is 1234'>a", "<p role> the code is 1234"),
        ("<table border='1 secret'></table>", "<table border> 1 secret"),
        ("<p class='the code is in the safe'>a", "<p class> the code is in the safe"),
        ("<p style='/* secret */'>a", "<p style> /* secret */"),
        ("<p data-a=b>a", "<p data-a> b"),
        ("<img src=cid:a width=1 alt=secret>", "secret"),
        (f"<img src=cid:a alt={'a' * 101}>", "a" * 101),
        ("<p hidden>A preheader</p>a", "A preheader"),
        ("a<!-- footer -->", "footer"),
        ("a<i hidden>...</i>", "..."),
    ],
)
def test_all_that_is_unseen_is_listed_even_if_it_raises_no_warning(source, hidden):
    assert inspect_html(source).hidden == [hidden]
