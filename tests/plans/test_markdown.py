"""Comments, as GitHub's own renderer reads them."""

from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from .project import MARK, SAVE, UP, thing

PREVIEW = "preview --format markdown"
OUR_TAGS = {"h3", "h4", "ul", "li", "p", "strong", "code", "pre", "details", "summary"}
NAMES = [
    "<script>alert(1)</script>",
    "</code></summary></details><img src=x>",
    "[link](https://example.com) www.example.com a@example.com",
    "**bold** _em_ ~~gone~~ `tick` | # &amp;",
    "``` <!-- \\",
]


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_losses_come_first_and_diffs_are_folded(project):
    program = """
        Thing("a-new" if V == 2 else "z-gone", value=V)
        Thing("db", size=V, replaceOn=["size"], password=pulumi.Output.secret("s3cr3t"))
        print("chatter")
    """
    project.python(program).run(UP)
    text = project.run(f"{PREVIEW} --show-secrets", V=2).stdout
    page = Page(text)
    order = ["1 to create", "Deletes and replacements", "z-gone", "db", "Changes", "size: 1 => 2", "a-new"]
    assert sorted(order, key=page.text.index) == order
    assert page.tags.count("details") == 3 and MARK not in text and "chatter" not in text

    saved = project.run(f"{SAVE} --format markdown", V=2).stdout
    assert project.run("plan show --format markdown ../plan.json").stdout == saved


def test_names_and_values_stay_text(project):
    program = f"""
        for name in {NAMES!r}:
            pulumi.CustomResource("purlin:random:Password", name, {{"length": 8 + V}})
            pulumi.export(name, {{name: chr(10).join([name, "```", name * V])}})
        pulumi.log.warn(chr(10).join({NAMES!r}))
    """
    project.python(program).run(UP)
    for command in (PREVIEW, "destroy --format markdown"):
        page = Page(project.run(command, V=2).stdout)
        assert set(page.tags) <= OUR_TAGS and page.tags.count("details") >= len(NAMES)
        assert all(page.text.count(name) >= 2 for name in NAMES)


def test_a_long_one_is_cut_and_says_so(project):
    project.declare(zzz=thing()).run(UP)
    project.declare(**{f"thing{n}": thing(value=["é" * 200] * 10) for n in range(60)})
    text = project.run(PREVIEW).stdout
    assert 50_000 < len(text.encode()) <= 65_536 and text.count("<details>") == text.count("</details>")
    assert all(phrase in Page(text).text for phrase in ("60 to create", "zzz", "cut short"))


@pytest.mark.long
def test_a_failure_is_a_comment_too(project):
    good = project.python('Thing("a", invalid=V == 2)').run(PREVIEW).stdout
    for failed in (project.run(PREVIEW, 1, V=2), project.run(f"{PREVIEW} --config-file gone.yaml", 2)):
        assert "failed" in failed.stdout and "to create" not in failed.stdout
        assert failed.stdout.splitlines()[0] == good.splitlines()[0]


def test_a_whole_application(project):
    project.settings(projects=["a", "b"]).member("a", x=thing()).member("b", y=thing(invalid=True))
    text = Page(project.run(f"{PREVIEW} --all -s dev", 1).stdout).text
    assert "a/dev: 2 to create" in text and "b/dev: the preview failed" in text and "Summary" not in text
