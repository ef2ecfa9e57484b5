"""The commands that the README and the guides show work as they stand."""

import re
import subprocess

import pytest

from tests.cli.conftest import PURLIN

from .pages import PAGES, calls_in, commands_of, mentions_of
from .scenes import SCENES, deployed

# By page and how the command starts. These are only parsed.
NOT_RUN = {
    ("deployments.md", "#!/bin/sh"): "it is a file for a worker, and needs bubblewrap and user namespaces",
    ("rust.md", "purlin new rust"): "it compiles for half a minute, which tests/languages/test_starters.py does",
    ("watch.md", "purlin"): "it goes on until it is interrupted, as in tests/cli/test_watch.py",
}
# These compile, or start a real provider or several servers.
SLOW_PAGES = {"install.md", "terraform.md", "bindings.md", "server.md", "backends.md", "deployments.md", "secrets.md"}
# Running text may name a command without all that it needs.
INCOMPLETE = re.compile(
    "required arguments were not provided|a value is required|requires a subcommand|^Commands:", re.M
)


def each_page(has):
    pages = [page for page in PAGES if has(page)]
    cases = [pytest.param(page, marks=[pytest.mark.long] if page.name in SLOW_PAGES else []) for page in pages]
    return pytest.mark.parametrize("page", cases, ids=lambda page: page.name)


def is_run(page, command):
    return not any(page.name == name and command.startswith(start) for name, start in NOT_RUN)


def complaint(arguments, folder):
    """purlin parses the whole line, and then stops at once because the folder of -C is missing."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    line = [PURLIN, *arguments[:end], "-C", folder / "missing", *arguments[end:]]
    result = subprocess.run(line, env={}, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return "" if result.returncode == 0 or "cannot go to" in result.stderr else result.stderr


def spelt_out(mention):
    """Takes what is optional, and gives a number where one is asked for."""
    return re.sub(r"\bN\b", "1", re.sub(r"[\[\]…]|\.\.\.| COMMAND(?= --help)", "", mention))


@each_page(commands_of)
def test_the_commands_of_a_page_run(page, reader):
    SCENES.get(page.name, deployed)(reader)
    for command in commands_of(page):
        if is_run(page, command):
            reader.type(command)
        else:
            subprocess.run(["bash", "-n", "-c", command], check=True)
            assert [complaint(call, reader.root) for call in calls_in(command) if complaint(call, reader.root)] == []
    assert list(reader.hooks) == [], "the page no longer has these"


def test_the_commands_in_running_text_parse(tmp_path):
    mentions = {mention: page.name for page in PAGES for mention in mentions_of(page)}
    complaints = {
        f"{page}: {mention}": complaint(call, tmp_path)
        for mention, page in mentions.items()
        for call in calls_in(spelt_out(mention))
    }
    assert complaints
    assert {place: text for place, text in complaints.items() if text and not INCOMPLETE.search(text)} == {}


@pytest.mark.parametrize("line", ["stack lst", "up --yess", "up --remote --all", "stack export --version x"])
def test_a_wrong_command_would_be_noticed(line, tmp_path):
    text = complaint(line.split(), tmp_path)
    assert text and not INCOMPLETE.search(text)


def test_nothing_is_listed_for_a_page_that_has_lost_it():
    commands = {page.name: commands_of(page) for page in PAGES}
    assert [name for name in SCENES if name not in commands] == []
    assert [start for name, start in NOT_RUN if not any(own.startswith(start) for own in commands[name])] == []


@pytest.mark.parametrize("page", PAGES[:1], ids=["any"])
def test_a_command_that_fails_would_be_noticed(reader):
    for command in ("purlin stack lst", "purlin stack lst && true", "purlin stack lst | cat  # a comment"):
        with pytest.raises(AssertionError, match="unrecognized subcommand"):
            reader.type(command)
