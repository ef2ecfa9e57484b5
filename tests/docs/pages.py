"""The commands that the manual's pages show."""

import re
import shlex

from tests.cli.conftest import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.M | re.S)
SHELLS = ("sh", "bash", "shell", "console")
# These are about the repository, and dev/test runs them or their like.
FOR_DEVELOPERS = re.compile(r"(\w+=\S* )*(cargo |dev/|bench/)")


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(page.read_text()) if language in languages]


def words_of(command):
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def is_whole(command):
    try:
        words_of(command)
    except ValueError:
        return False
    return not command.endswith("\\\n")


def commands_in(block):
    """A command goes on after a backslash, or within quotes. A script with a `#!` line stays in one piece."""
    if block.startswith("#!"):
        return [block]
    commands, pending = [], ""
    for line in block.splitlines(keepends=True):
        if is_whole(pending := pending + line):
            commands += [pending.strip()] if words_of(pending) else []
            pending = ""
    assert not pending, f"this never ends: {pending}"
    return commands


def commands_of(page):
    found = [command for block in blocks(page, *SHELLS) for command in commands_in(block)]
    return [command for command in found if not FOR_DEVELOPERS.match(command)]


def mentions_of(page):
    """The commands in running text and tables. The reference is made of the parser, and needs no check."""
    text = "" if page.name == "reference.md" else FENCE.sub("", page.read_text())
    return [span.replace(r"\|", "|") for span in re.findall(r"`([^`]+)`", text) if span.startswith("purlin ")]


def calls_in(command):
    """The arguments of each run of purlin."""
    calls = [[]]
    for word in words_of(command):
        calls.append([]) if set(word) <= set("&|;<>") else calls[-1].append(word)
    return [words[1:] for words in calls if words[:1] == ["purlin"]]
