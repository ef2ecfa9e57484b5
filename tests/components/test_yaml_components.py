"""Components written in YAML: in a package, and in a program's own file."""

import pytest

from .project import HERE, MARK, UP, urn

# The package's own section, so that both places are tested with the same component.
COMPONENTS = "components:" + (HERE / "packages/declared/PulumiPlugin.yaml").read_text().split("components:")[1]

PROGRAM = """
resources:
  first: {type: lab:Thing, properties: {value: {fn::secret: s3cr3t}}}
  blog: {type: PACKAGE:Site, properties: {title: "${first.value}"}}
  shop: {type: PACKAGE:Site, properties: {title: shop, greeting: welcome}}
  last: {type: lab:Thing, properties: {value: "${blog.arn}"}}
outputs:
  blog: ${blog.heading}
  shop: ${shop.heading}
"""


def in_a_package(project, program):
    return project.use("declared").yaml(program.replace("PACKAGE", "declared"))


def in_the_program(project, program):
    return project.yaml(COMPONENTS + program.replace("PACKAGE", "demo"))


def assert_both_sites(project, package):
    assert project.outputs() == {"blog": f"hello {MARK}", "shop": "welcome shop"}
    assert project.json("stack output --json") == {"blog": "[secret]", "shop": "welcome shop"}
    records = project.records()
    assert records["blog"]["urn"] == urn("blog", f"{package}:index:Site")
    assert records["blog-page"]["parent"] == records["blog"]["urn"]
    assert records["shop-page"]["parent"] == records["shop"]["urn"]
    assert urn("first") in records["blog-page"]["dependencies"]
    chain = [call for call in project.calls() if "shop" not in call]
    assert chain == ["create first-1", "create blog-page-1", "create blog-link-1", "create last-1"]
    project.assert_nothing_leaks()


@pytest.mark.ci_cases("in_a_package*")
@pytest.mark.parametrize(("place", "package"), [(in_a_package, "declared"), (in_the_program, "demo")])
def test_from_yaml(project, place, package):
    place(project, PROGRAM).run("up --yes --parallel 1")
    assert_both_sites(project, package)

    project.run("preview --expect-no-changes")
    project.run("destroy --yes --skip-preview")
    assert project.objects() == []


@pytest.mark.long
def test_from_python(project):
    project.use("declared").python("""
        first = Thing("first", value=pulumi.Output.secret("s3cr3t"))
        blog = Remote("declared:index:Site", "blog", outputs=["heading", "arn"], title=first.value)
        shop = Remote("declared:index:Site", "shop", outputs=["heading"], title="shop", greeting="welcome")
        Thing("last", value=blog.arn)
        pulumi.export("blog", blog.heading)
        pulumi.export("shop", shop.heading)
    """).run("up --yes")
    assert_both_sites(project, "declared")


@pytest.mark.parametrize("place", [in_a_package, in_the_program])
def test_a_missing_input_is_named(project, place):
    place(project, "resources: {blog: {type: PACKAGE:Site}}").fails(UP, "title")
    assert project.objects() == []


def test_a_component_that_contains_itself_is_refused(project):
    project.yaml("""
        components:
          Loop:
            resources:
              again: {type: demo:Loop}
        resources:
          it: {type: demo:Loop}
    """).fails(UP, "Loop")
