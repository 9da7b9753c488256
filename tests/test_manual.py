"""The README and docs/ lead nowhere that does not exist: no page, heading, command or option."""

import re
import shlex
from pathlib import Path

import click
import pytest

from streamgaze.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("recordings/*.md"), *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
OTHER_PROGRAMS_OPTIONS = {"--nworkers", "--nthreads", "--index-url"}


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def links(page):
    return re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(page):
    """Each as its words after ``streamgaze``."""
    blocks = FENCED.findall(page.read_text("utf-8"))
    script = "".join(text for kind, text in blocks if kind == "sh").replace("\\\n", "")
    for line in re.findall(r"(?:^|&& )streamgaze ([^>\n]*)", script, re.MULTILINE):
        yield shlex.split(line, comments=True)


def parse(command, words):
    """Refuse what the command line would, without running it or opening its files."""
    context = click.Context(command)
    if isinstance(command, click.Group):
        return parse(command.resolve_command(context, words)[1], words[1:])
    given, extra, _ = command.make_parser(context).parse_args(words)
    assert not extra, words
    if not any(param.is_eager and given.get(param.name) is True for param in command.params):
        for param in command.params:
            if not isinstance(param.type, click.Path):
                param.process_value(context, param.consume_value(context, given)[0])


def options(command):
    context = click.Context(command)
    for param in command.get_params(context):
        yield from (*param.opts, *param.secondary_opts)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from options(command.get_command(context, name))


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {ROOT / name for name, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= listed


@each_page
def test_command_lines_parse(page):
    for words in command_lines(page):
        parse(cli, words)


@each_page
def test_options_named_in_the_text_exist(page):
    named = set(re.findall(r"(?<=[` ])--[a-z][a-z-]*", prose(page)))
    assert named <= {*options(cli), *OTHER_PROGRAMS_OPTIONS}


@pytest.mark.parametrize(
    "line", ["moniter lsl://", "monitor lsl:// --wbe", "monitor", "replay a.xdf --speed fast"]
)
def test_a_wrong_command_line_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse(cli, line.split())


def test_the_readme_gives_the_test_command_of_ci():
    last = (ROOT / ".ci" / "run").read_text("utf-8").splitlines()[-1]
    assert last in (ROOT / "README.md").read_text("utf-8")
