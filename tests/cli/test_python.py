import sys

import pytest

from .conftest import UP, urn


def test_a_secret_output_makes_its_input_secret_too(project):
    project.python('Thing("a", Opts(additional_secret_outputs=["value"]), value="s3cr3t")')
    project.assert_nothing_leaks(project.run("up --yes --diff").text)
    record = project.records()["a"]
    assert "ciphertext" in record["inputs"]["value"] and "ciphertext" in record["outputs"]["value"]
    project.run("preview --expect-no-changes")


@pytest.mark.long
def test_carrying_on_keeps_what_a_failure_needs_or_hides(project):
    project.python("""
        base = Thing("base") if V == 1 else None
        server = Thing("server", value=base.arn if base else "alone", failOnce=["update"])
        server.arn.apply(lambda _: Thing("inside"))
        Thing("unrelated", value=V)
        if V == 1:
            Thing("dropped")
    """).run(UP)
    project.fails(f"{UP} --continue-on-error", "1 updated", "1 deleted", V=2)
    assert project.objects() == ["base-1", "inside-1", "server-1", "unrelated-1"]


def test_what_is_inside_an_apply_is_kept_while_its_source_is_unknown(project):
    project.python("""
        source = Thing("old") if V == 1 else Thing("new", failOnce=["create"])
        source.arn.apply(lambda _: Thing("inside"))
    """).run(UP)
    for flags, code in [(f"--exclude {urn('new')}", 0), ("--continue-on-error", 1)]:
        assert "`old` and `inside` are not deleted" in project.run(f"{UP} {flags}", code, V=2).text
        assert project.objects() == ["inside-1", "old-1"]


@pytest.mark.long
def test_delete_first_reaches_through_a_provider(project):
    project.python("""
        cluster = Thing("cluster", value=V, replaceOn=["value"], deleteFirst=True)
        Thing("app", Opts(provider=Provider("inside", region=cluster.arn)))
    """).run(UP)
    lines = [line.split()[2:4] for line in project.run(UP, V=2).stdout.splitlines() if "lab:index" in line]
    assert [name for name, verb in lines if verb in ("deleting", "replacing")] == ["app", "cluster", "cluster", "app"]
    assert project.objects() == ["app-2", "cluster-2"]


@pytest.mark.long
def test_excluding_and_transforming(project):
    project.python("""
        def rename(args):
            if args.name == "b":
                changed = Opts(aliases=[pulumi.Alias(name="old")], ignore_changes=["kept"])
                return pulumi.ResourceTransformResult(args.props, Opts.merge(args.opts, changed))

        pulumi.runtime.register_resource_transform(rename)
        a = Thing("a", value=V)
        Thing("old" if V == 1 else "b", value=V, kept=V, timeout=pulumi.StringAsset(""))
        Thing("c", value=[V, a.arn])
    """).run(UP)
    project.run(f"{UP} --exclude {urn('a')} --exclude-dependents", V=2)
    records = project.records()
    assert [records[name]["outputs"]["revision"] for name in "abc"] == [1, 2, 1]
    assert (records["b"]["id"], records["b"]["inputs"]["kept"]) == ("old-1", 1)


def test_a_dynamic_provider_gets_config_keeps_secrets_and_is_not_called_in_a_preview(project):
    project.write(
        "Pulumi.yaml", f"name: demo\nmain: app/go.py\nruntime: {{name: python, options: {{virtualenv: {sys.prefix}}}}}"
    )
    project.write(
        "app/go.py",
        """
        import pulumi
        from pulumi import dynamic

        class Notes(dynamic.ResourceProvider):
            def configure(self, request):
                self.name = request.config.require("file")

            def create(self, props):
                open(self.name, "x").close()
                return dynamic.CreateResult("note", props)

        class Note(dynamic.Resource):
            pass

        Note(Notes(), "note", {"text": pulumi.Output.secret("s3cr3t")})
        """,
    )
    project.assert_nothing_leaks(project.run("up --yes --diff -c file=made", PULUMI_PYTHON_CMD=None).text)
    assert (project.folder / "app/made").exists()


def test_the_type_checker_runs_first(project):
    project.write("Pulumi.yaml", "name: demo\nruntime: {name: python, options: {typechecker: mypy}}")
    project.write("__main__.py", "size: int = 'big'")
    project.fails("preview", "mypy failed", "__main__.py:1")
