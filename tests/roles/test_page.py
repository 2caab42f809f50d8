"""What a page adds to a host, and that a host without one gets none of it."""

from collections import defaultdict

from sendless import roles
from sendless.artifacts import wheels
from sendless.converge.resources import File, Group, Node, User
from sendless.site.layout import Target
from sendless.site.load import parse_site
from tests.roles.targets import PLATFORM, target_with_every_service
from tests.site.sample import DIGEST, edited

TRACES = ("sendless-page", "host/page", "host/activity", "page_helper", "sendless-activity", "page.json")


def target_with_a_page(folder):
    (folder / "assistant.json5").write_text("{}")
    text = edited(
        *('tools = "mail-only"', 'owners = ["dana"]\napprovers = ["zoe", "alice"]'),
        *('lanes = ["read", "draft"]', 'lanes = ["read", "draft", "send"]'),
        *("enrol = ", f'send = {{ source = "send", sha256 = "{DIGEST}" }}\nenrol = '),
        *('agents = ["assistant"]', 'agents = ["assistant"]\npage = { url = "https://mail1.example.com" }'),
    )
    return Target(parse_site(text, folder / "site.toml"), "mail1", PLATFORM)


def traces(target):
    names = [
        x.path if isinstance(x, Node) else x.name
        for x in roles.describe(target)
        if isinstance(x, Node | User)
    ]
    return {trace for trace in TRACES for name in names if trace in name}


def test_a_site_without_a_page_has_none_of_its_users_units_code_or_libraries(tmp_path):
    assert traces(target_with_a_page(tmp_path)) == set(TRACES)
    assert traces(target_with_every_service(tmp_path)) == set()
    assert wheels.packages(has_page=True) - wheels.packages(has_page=False) == {
        "fido2",
        "jinja2",
        "markupsafe",
    }


def test_the_roles_agree_on_each_group_that_has_both_the_page_and_people(tmp_path):
    """Otherwise each apply would take out whom the one before had added."""
    described = defaultdict(set)
    for group in (x for x in roles.describe(target_with_a_page(tmp_path)) if isinstance(x, Group)):
        described[group.name].add(group.members)
    for name in ("sendless-assistant-review", "sendless-team-senders"):
        assert described[name] == {("alice", "sendless-page", "zoe")}


def test_no_template_lets_text_pass_as_html(tmp_path):
    files = (x for x in roles.describe(target_with_a_page(tmp_path)) if isinstance(x, File))
    templates = [x.content for x in files if "/page/templates/" in x.path]
    assert len(templates) > 10
    assert not [x for x in templates if "|safe" in x.replace(" ", "") or "autoescape" in x]
