"""Each starter of `purlin new` deploys as generated."""

import pytest

from .project import DESTROY, UNCHANGED, UP


@pytest.mark.ci_cases("yaml")
@pytest.mark.parametrize("starter", ["yaml", "python", "typescript", "go", "rust"])
def test_a_starter_deploys(project, starter):
    project.without_python_sdk().with_cargo().run(f"new {starter} --yes")
    project.run(UP)
    assert any(each["type"].startswith("purlin:") for each in project.resources().values())
    assert project.outputs()
    project.run(UNCHANGED)
    project.run(DESTROY)
    assert project.resources() == {}
