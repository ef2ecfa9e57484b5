"""The server lists and guards an environment's revisions by their numbers, which never come again."""

import json

API = "/api/environments/shop/prod"


def test_an_environment_that_was_made_again(project, server):
    for command in ("init shop/prod", "set shop/prod word old", "rm shop/prod --yes"):
        project.run(f"env {command}")
    as_version_1 = json.dumps({"version": 1, "number": 1, "created": 0, "author": "tester", "definition": ""})
    fourth = "PUT /api/files/.purlin/environments/shop/prod/00000004.json?ifAbsent=true"
    server.refused(fourth, 400, "use a newer purlin", as_version_1)

    project.run("env init shop/prod")
    project.run("env set shop/prod word new")
    assert [each["revision"] for each in server.items(f"{API}/revisions?limit=1")] == [5, 4]
    assert server.request(f"GET {API}?revision=2").status == 404
    project.fails("env open shop/prod@2", "removed and made again")
    for number in (4, 5):
        page = server.request(f"GET /environments/shop/prod?revision={number}")
        assert page.status == 200 and "word: old" not in page.text
