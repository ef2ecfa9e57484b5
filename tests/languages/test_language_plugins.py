"""The client of Pulumi's language-plugin protocol, against the real plugin for Python and a fake one."""

import json
import shlex
import sys

import pytest

from .project import DESTROY, HERE, MARK, UNCHANGED, UP, tool


@pytest.fixture
def hosted(project):
    project.env |= {"PURLIN_LANGUAGE_PLUGINS": "python", "PATH": f"{project.env['PATH']}:{tool('bin')}"}
    return project


def test_python_through_its_plugin(hosted):
    hosted.python("""
        import os, sys
        a = Thing("a", value=[V, pulumi.Config().require_secret("token")])
        if V == 1:
            Thing("b", value=a.arn)
        print("said by the program")
        pulumi.export("hosted", "pulumi-language-python-exec" in map(os.path.basename, sys.orig_argv))
        pulumi.export("value", a.value)
        pulumi.export("secret", pulumi.runtime.is_config_secret("demo:token"))
    """).configure({})
    hosted.run(f"config set --secret token {MARK}")
    assert hosted.planned() == [("create", "a"), ("create", "b")] and hosted.objects() == []
    assert "said by the program" in hosted.run(UP).text
    assert hosted.outputs() == {"hosted": True, "value": [1, MARK], "secret": True}
    hosted.run(UNCHANGED)
    hosted.run(UP, V=2)
    assert hosted.objects() == ["a-1"] and hosted.outputs()["value"] == [2, MARK]
    hosted.assert_hidden(MARK)
    hosted.run(DESTROY)
    assert hosted.objects() == []


@pytest.mark.long
def test_an_exception_through_the_plugin_is_shown_once_and_deletes_nothing(hosted):
    hosted.python("""
        if V == 2:
            raise ValueError("out of " + "nails")
        Thing("a")
    """).run(UP)
    text = hosted.fails(UP, '__main__.py", line 5', V=2)
    assert text.count("out of nails") == 1 and hosted.objects() == ["a-1"]


@pytest.mark.long
def test_install_through_the_plugin(hosted):
    hosted.without_python_sdk().runtime("python", virtualenv="venv").write("requirements.txt", "pulumi")
    hosted.write("__main__.py", 'import sys, pulumi\npulumi.export("prefix", sys.prefix)')
    assert "Successfully installed" in hosted.run("install").text
    hosted.run(UP)
    assert hosted.outputs() == {"prefix": str(hosted.folder / "venv")}


def install_fake(folder):
    folder.mkdir(parents=True, exist_ok=True)
    launcher = folder / "pulumi-language-dotnet"
    command = shlex.join([sys.executable, str(HERE / "fake_language.py")])
    launcher.write_text(f'#!/bin/sh\nLAUNCHER="$0" exec {command} "$@"\n')
    launcher.chmod(0o755)
    return str(launcher)


def program(project, **fields):
    project.runtime("dotnet", binary="app.dll").write("program.json", json.dumps(fields))
    return project


@pytest.mark.long
def test_a_plugin_on_path_gets_config_and_options(project):
    launcher = install_fake(project.root / "bin")
    program(project, things=["a", "b"]).configure({"demo:size": "large"}).run(UP)
    assert project.objects() == ["a-1", "b-1"]
    options = {"binary": "app.dll"}
    assert project.outputs() == {"config": {"demo:size": "large"}, "options": options, "launcher": launcher}
    program(project, things=["b"]).run(UP)
    assert project.objects() == ["b-1"]


def test_the_newest_plugin_in_the_cache_is_taken(project):
    plugins = project.home / ".pulumi/plugins"
    install_fake(plugins / "language-dotnet-v3.9.0")
    newest = install_fake(plugins / "language-dotnet-v3.10.0")
    program(project).run(UP)
    assert project.outputs()["launcher"] == newest


def test_install_is_left_to_the_plugin(project):
    install_fake(project.root / "bin")
    assert "restored the packages" in program(project).run("install").text
    assert (project.folder / "restored").exists()


def test_a_missing_plugin_is_named(project):
    program(project).fails(UP, "pulumi-language-dotnet")


@pytest.mark.ci_cases("crash")
@pytest.mark.parametrize(
    ("fields", "env", "message"),
    [
        ({"error": "it did not build"}, {}, "it did not build"),
        ({"crash": True}, {}, "the runtime fell over"),
        ({}, {"CRASH_AT_START": "1"}, "the runtime fell over"),
    ],
    ids=["error", "crash", "crash-at-start"],
)
def test_a_failure_is_shown_once_and_deletes_nothing(project, fields, env, message):
    install_fake(project.root / "bin")
    program(project, things=["a", "b"]).run(UP)
    text = program(project, things=["a"], **fields).fails(UP, **env)
    assert text.count(message) == 1, text
    assert project.objects() == ["a-1", "b-1"]
