"""The two ways in which the Automation API is given a program."""

from pathlib import Path

from pulumi import automation as auto

from .program import program


def inline(project, name="dev", run=program):
    return auto.create_stack(name, "demo", run)


def local(project, name="dev"):
    project.settings("python").write("__main__.py", Path(__file__).with_name("program.py").read_text())
    return auto.create_stack(name, work_dir=str(project.folder))
