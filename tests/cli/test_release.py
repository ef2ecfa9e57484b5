"""The release archive, made from the binary under test."""

import re
import subprocess
import sys
import tarfile

import pytest

from .conftest import PURLIN, REPOSITORY


def output_of(*words, **options):
    result = subprocess.run(words, text=True, capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.long
@pytest.mark.passphrase
def test_the_archive_runs_the_quickstart_and_has_its_papers(project):
    packing = ["--binary", PURLIN, "--out", project.root / "dist", "--level", "0"]
    archive = output_of(sys.executable, REPOSITORY / "dev/release", *packing).strip()
    bare = {key: project.env[key] for key in ("PATH", "HOME")}
    tried = output_of(REPOSITORY / "dev/try-release", archive, env=bare)
    assert all(words in tried for words in (".tar.gz: OK", "7 created", "7 unchanged", "7 deleted")), tried

    with tarfile.open(archive) as packed:
        files = {each.name.split("/", 1)[1]: each for each in packed if each.isfile()}
        names = ["LICENSE", "THIRD-PARTY-LICENSES.txt", "man/man1/purlin-config-set.1", "completions/purlin.bash"]
        own, others, page, completion = (packed.extractfile(files[name]).read().decode() for name in names)

    commands = set(re.findall(r"^  ([a-z-]+)  ", project.run("--help").stdout, re.M)) - {"help"}
    assert "up" in commands and {f"man/man1/purlin-{name}.1" for name in commands} <= files.keys()
    assert ".TH purlin-config-set 1" in page and r"\-\-secret" in page

    complete = 'COMP_WORDS=(purlin dest) COMP_CWORD=1; _purlin purlin dest purlin; echo "${COMPREPLY[@]}"'
    assert output_of("bash", input=f"{completion}\n{complete}") == "destroy\n"
    assert {"completions/_purlin", "completions/purlin.fish", "completions/_purlin.ps1", "README.md"} <= files.keys()

    credited = set(re.findall(r"^(\S+) \d+\.\d+\.\d+\S* \(", others, re.M))
    # `cel` is published without a licence file, and mimalloc's C code has one of its own.
    assert {"tokio", "clap", "aws-lc-sys", "cel"} <= credited and "Microsoft Corporation, Daan Leijen" in others
    assert not {"proptest", "protox", "serde_derive", "purlin-core"} & credited
    assert "Apache License" in own


def test_the_workflows_pass_their_linter():
    workflows = sorted((REPOSITORY / ".github/workflows").glob("*.yml"))
    assert workflows and output_of(REPOSITORY / ".tools/workflows/bin/actionlint", *workflows, cwd=REPOSITORY) == ""
