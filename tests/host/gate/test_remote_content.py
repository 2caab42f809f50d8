"""A closed agent's draft loads nothing when its owner opens it."""

import pytest

from sendless.host.common.refusal import Refusal
from sendless.host.gate.drafts.remote_content import refuse_remote_content
from tests.host.gate.world import NOTE, World, text_of

URL = "https://outside.example.net/?q=CANARY"
IMAGE = {"body": f'<p>Hello</p><img src="{URL}">', "body_format": "html"}


def test_an_image_is_refused_in_a_new_draft_and_in_an_update_only_if_the_agent_is_closed():
    with World() as world:
        assert URL in text_of(world.draft(receipt := world.write("create_draft", **NOTE | IMAGE)), "html")
        world.configure(closed=True)
        writes = world.writes()
        assert "<img> at character 13" in world.refusal("create_draft", idempotency_key="a", **NOTE | IMAGE)
        assert "<img>" in world.refusal(
            "update_draft", idempotency_key="b", draft_id=receipt["draft_id"], **IMAGE
        )
        assert world.writes() == writes
        plain = world.write("create_draft", **NOTE | {"body": IMAGE["body"]})
        assert "<img" not in text_of(world.draft(plain), "html")


@pytest.mark.parametrize(
    "html",
    [
        f"<IMG/src={URL}>",
        f'<table background="{URL}">',
        f'<p style="background:url({URL})">',
        f"<p style='background:u\\72l({URL})'>",
        f'<p style="background:url&#40;{URL}&#41;">',
        f"<p style=\"background:image-set('{URL}' 1x)\">",
        f'<p style="color:rgb(0,0,0);list-style:url({URL})">',
        f'<p title="x"style="background:url({URL})">',
        f"<style>@import '{URL}';</style>",
        f'<link rel="stylesheet" href="{URL}">',
        f'<a href="x" ping="{URL}">',
        f'<!--[if mso]><img src="{URL}"><![endif]-->',
        f'<p title="<img src={URL}>">',
        f'<a href="{URL}',  # It would swallow the quotation that follows.
        "<",
    ],
)
def test_markup_that_could_load_a_url_is_refused(html):
    with pytest.raises(Refusal, match="could load something"):
        refuse_remote_content(html)


def test_ordinary_formatting_passes():
    html = (
        "<!DOCTYPE html><html><body><P style=\"font-family:'Open Sans'; color:rgba(0, 0, 0, .5)\">Grüße,<br/>"
        f'1 < 2 &amp; url(x) <a href="{URL}&amp;x=1" target=_blank>pay</a></p>'
        "<table border=1><tr><td colspan='2'><strong>9.50</strong></td></tr></table></body></html>"
    )
    assert refuse_remote_content(html) is None
