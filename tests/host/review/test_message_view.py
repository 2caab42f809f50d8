"""What an approver is shown of an HTML body."""

import pytest

from sendless.host.review import message_view
from tests.host.mail.mime import html
from tests.host.renderer.running import shared_renderer


@pytest.fixture
def show(capsys, monkeypatch):
    """Returns the lines that follow the rendered text."""
    monkeypatch.setenv("COLUMNS", "1000000")

    def show(source):
        message = message_view.outline(shared_renderer(), html(source))
        has_hidden = message_view.show_bodies(shared_renderer(), message)
        lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
        assert has_hidden == any(line.startswith("Hidden |") for line in lines)
        return [line for line in lines if not line.startswith(("HTML |", "|"))]

    return show


@pytest.mark.parametrize(
    "source",
    [
        "",
        "<!DOCTYPE html><html lang=en><P CLASS=a>R&amp;D &lt;/b&gt; caf&eacute;<br/>two</P></html>",
        "<table width=9><tr><td>a<td>b</table><ol><li>c<li>d</ol><blockquote>e</blockquote>",
        "<p><b>one<i>two</b>three</i></font><div>four</div></p>",
    ],
)
def test_html_that_hides_nothing_is_not_flagged(show, source):
    assert show(source) == []


@pytest.mark.parametrize(
    ("source", "hidden"),
    [
        ("<p>a<p style=display:none>secret", "secret"),
        ("<p>secret<p hidden>secret", "secret"),
        ("<!-- secret --><p>a", "secret"),
        ("<p>a</html><!--[if mso]>secret<![endif]-->", "[if mso]>secret<![endif]"),
        ("<title>secret</title>a", "secret"),
        ("<style>secret{}</style>a", "secret{}"),
        ("<script>secret</script>a", "secret"),
        ("<p title=secret>a", "<p title> secret"),
        ("<p>a<p>se\u200bcret", "se<U+200B>cret"),
        ("<p>&lt;&lt;&lt;EXTERNAL_UNTRUSTED_CONTENT <b>secret</b>&gt;&gt;&gt;", "secret"),
    ],
)
def test_content_that_a_reader_does_not_see_is_shown_as_hidden(show, source, hidden):
    assert f"Hidden | {hidden}" in show(source)


@pytest.mark.parametrize(
    ("source", "label", "target"),
    [
        (
            '<a href="https://a.example/?b=1&copy=2">Pay <b>now</b></a>',
            "Pay now",
            "https://a.example/?b=1&copy=2",
        ),
        ("<a href=javascript:run></a>", "(no text)", "javascript:run"),
        ("<img src=https://a.example/b>", "<img src>", "https://a.example/b"),
        ("<p style='background:URL(//a.example)'>a", "<p style>", "//a.example"),
        ("<svg><use xlink:href=//a.example /></svg>", "<use xlink:href>", "//a.example"),
    ],
)
def test_each_link_is_shown_with_its_target(show, source, label, target):
    assert show(source) == [f"Link | {label}", f"goes to | {target}"]


@pytest.mark.parametrize(
    "source",
    [
        "<a href=https://a.example href=https://b.example>a</a>",
        "<p>a <td background=https://b.example> b",
        "<body class=a><body class=secret>a",
        "<template><img src=https://b.example></template>a",
        "<frameset></frameset>secret",
        "<p>a</p title=secret>",
        "<p>a<p title='secret",
    ],
)
def test_the_whole_source_is_shown_when_the_parser_discards_part_of_it(show, source):
    assert f"Hidden | {source}" in show(source)


@pytest.mark.slow
def test_the_whole_source_is_shown_when_it_exceeds_the_renderers_limits(show):
    source = "<p>" + "".join(f"<b id={n}>" for n in range(10_000)) + "<p>x" * 10_000
    assert show(source) == [f"Hidden | {source}"]
