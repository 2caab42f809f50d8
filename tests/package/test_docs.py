"""The manual's links resolve, its commands parse, and its site fragments use real keys."""

import re
import shlex
import tomllib
from itertools import takewhile
from pathlib import Path

import click
import pytest

from sendless.cli import cli
from sendless.openclaw.policy import deep_merge
from sendless.site.model import Site
from tests.site.sample import SITE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def parse_command_line(line):
    """Validates what follows `sendless` on a shell line, up to any redirection or pipe. Runs nothing."""
    args = list(takewhile(lambda word: word not in ("<", ">", "|", "&&"), shlex.split(line, comments=True)))
    command, context = cli, None
    while isinstance(command, click.Group):
        context = click.Context(command, context)
        _, command, args = command.resolve_command(context, args)
    command.make_context(command.name, args, context).close()


@each_page
def test_links_point_to_existing_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_commands_are_accepted_by_the_real_parser(page):
    for line in re.findall(r"^sendless (.*)", "".join(code_blocks(page, "sh")), re.MULTILINE):
        parse_command_line(line)


@pytest.mark.parametrize(
    "line",
    ["state", "status --metrics", "status team", "rotate tokens", "pause a b", "client put", "log --since"],
)
def test_a_wrong_command_in_the_manual_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse_command_line(line)


@each_page
def test_site_fragments_are_valid(page):
    for block in code_blocks(page, "toml"):
        document = deep_merge(tomllib.loads(SITE), tomllib.loads(block.replace("…", "0" * 64)))
        for agent in document["agents"].values():
            agent |= {"user": "agent", "mailboxes": ["team"]}
        assert Site.model_validate(document, context=ROOT).format == 1


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
