"""Holds the tables in docs/coming-from-pulumi.md to the real Pulumi's help and to purlin's parser."""

import re
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import pytest

from .conftest import PULUMI, PURLIN, REPOSITORY, Project

PAGE = REPOSITORY / "docs/coming-from-pulumi.md"
MARKS = ("same", "differs", "absent")


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def options_in(text):
    """The two tools lay out a list of options alike."""
    found = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", text, re.M)
    return {f"{long}/{short}" if short else long for short, long in found}


class Page:
    """A command is a tuple of words, and Pulumi itself is the empty one."""

    def __init__(self, text):
        self.status, self.options, self.subcommands = {}, defaultdict(dict), {}
        header = []
        for line in text.splitlines():
            cells = [cell.strip() for cell in line.split("|")[1:-1]] if line.startswith("|") else []
            if not header or not cells:
                header = cells
            elif header[0] == "Command" and cells[0] != "---":
                self.read(dict(zip(header, cells, strict=True)))

    def read(self, row):
        status = row.get("Status", "absent")
        assert status in (*MARKS, ""), row
        assert row.get("Notes") or not (status == "differs" or row.get("Differing options")), f"no note: {row}"
        for name in quoted(row["Command"]):
            command = () if name == "pulumi" else tuple(name.split())
            # A row without a status only adds options to commands that have a row of their own.
            if status:
                assert command not in self.status, f"`{name}` has two rows"
                self.status[command] = status
            if status == "absent":
                self.subcommands[command] = quoted(row["Subcommands"])
                continue
            for mark, column in zip(MARKS, ["Same options", "Differing options", "Absent options"], strict=True):
                for option in quoted(row[column]):
                    assert option not in self.options[command], f"`{name}` has `{option}` twice"
                    self.options[command][option] = mark

    def mark(self, command, option):
        """`option` is `--long` or `--long/-s`. A short form may be newer than the Pulumi that is asked."""
        marks = (
            mark
            for listed, mark in self.options.get(command, {}).items()
            if fnmatchcase(option, listed) or option == listed.split("/")[0]
        )
        return next(marks, None)


@dataclass
class Help:
    names: list = field(default_factory=list)
    subcommands: list = field(default_factory=list)
    options: set = field(default_factory=set)

    @classmethod
    def parse(cls, text):
        parsed = cls()
        for title, body in re.findall(r"^(\w[\w ]*):\n((?: .*\n)+)", text.rsplit("Usage:\n", 1)[1], re.M):
            if title == "Aliases":
                parsed.names = body.replace(",", " ").split()
            elif title.endswith("Commands"):
                parsed.subcommands += re.findall(r"^  (\S+)", body, re.M)
            elif title.endswith("Flags"):
                parsed.options |= options_in(body)
        return parsed


@pytest.fixture(scope="module")
def page():
    return Page(PAGE.read_text())


@pytest.fixture(scope="module")
def ask(tmp_path_factory, bytecode):
    """Runs a tool once for each list of arguments, in an empty folder."""
    project = Project(tmp_path_factory.mktemp("table"), bytecode)
    env = project.env | {"PULUMI_EXPERIMENTAL": "true"}

    def run(line):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True}
        return subprocess.run(line, cwd=project.folder, env=env, text=True, timeout=120, **streams)

    with ThreadPoolExecutor(4) as pool:
        yield lambda cli, lines: list(pool.map(run, ([cli, *line] for line in lines)))


@pytest.fixture(scope="module")
def pulumi(page, ask):
    """The help of each command, down to those that the page calls absent."""
    tree, level = {}, [()]
    while level:
        for command, result in zip(level, ask(PULUMI, [[*command, "--help"] for command in level]), strict=True):
            assert result.returncode == 0, result
            tree[command] = Help.parse(result.stdout)
        level = [(*own, name) for own in level if page.status.get(own) != "absent" for name in tree[own].subcommands]
    # A change in the layout of the help must not leave nothing to compare.
    assert "--stack/-s" in tree["stack", "tag", "set"].options and "down" in tree["destroy",].names
    return tree


@pytest.fixture(scope="module")
def purlin(page, ask):
    """The answer to `purlin help COMMAND`. Before --help, a missing subcommand could pass for an argument."""
    return dict(zip(page.status, ask(PURLIN, [["help", *command] for command in page.status]), strict=True))


def is_known(result, word):
    """Whether purlin's parser took `word`, on a line that can only print help or a usage error."""
    refusals = [f"unexpected argument '{word}'", f"unrecognized subcommand '{word}'", f"support Pulumi's `{word}`"]
    if result.returncode == 2 and any(refusal in result.stderr for refusal in refusals):
        return False
    assert "Usage:" in result.stdout or "a value is required" in result.stderr, result
    return True


@pytest.mark.long
def test_the_page_has_every_command_and_option_of_pulumi(page, pulumi):
    missing = []
    for command, described in pulumi.items():
        names = [command, *((*command[:-1], name) for name in described.names)]
        missing += [name for name in names if name not in page.status]
        if page.status.get(command) == "absent":
            missing += [(*command, name) for name in described.subcommands if name not in page.subcommands[command]]
        else:
            own = described.options - (pulumi[()].options if command else set())
            missing += [(*command, option) for option in own if not page.mark(command, option)]
    assert sorted({" ".join(words) for words in missing}) == []


@pytest.mark.long
def test_purlin_has_the_commands_that_the_page_says_and_lacks_the_others(page, purlin):
    wrong = [
        f"{' '.join(command)} is marked {page.status[command]}"
        for command, result in purlin.items()
        if command and is_known(result, command[-1]) == (page.status[command] == "absent")
    ]
    assert wrong == []
    assert set(page.options) <= set(page.status)


@pytest.mark.long
def test_purlin_takes_the_options_that_the_page_says_and_refuses_the_others(page, pulumi, purlin, ask):
    claims = {}
    for command, marks in page.options.items():
        shown = options_in(purlin[command].stdout)
        # Pulumi's own list spells out what a pattern such as `--remote-*` stands for.
        for option in {*marks, *pulumi.get(command, Help()).options}:
            mark = page.mark(command, option)
            # What purlin's help shows needs no probe, and that is most of it.
            if mark and "*" not in option and (mark == "absent" or option not in shown):
                claims |= {(*command, form): mark for form in option.split("/")}
    # A global option that is the same works after a command too.
    same = [option for option, mark in page.options[()].items() if mark == "same"]
    claims |= {("stack", "ls", form): "same" for option in same for form in option.split("/")}
    results = ask(PURLIN, [[*line, "--help"] for line in claims])
    wrong = [
        f"{' '.join(line)} is marked {mark}"
        for (line, mark), result in zip(claims.items(), results, strict=True)
        if is_known(result, line[-1]) == (mark == "absent")
    ]
    assert sorted(wrong) == []
