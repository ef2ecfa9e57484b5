#!/usr/bin/env python3
"""Plays random histories of programs through Pulumi and another CLI, and compares their calls and states.

A history is four versions of a program, and then a destroy. A hundred of them share one stack, under names of
their own. Takes the flags of suite.py, and the seeds as FIRST..LAST.
"""

import json
import random
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import suite

VERSIONS, BATCH = 4, 100
INPUTS = {"size": "123", "fixed": "12"}
REFERENCES = ("uses", "bound", "dependsOn", "parent", "deletedWith", "replaceWith")
OPTIONS = {
    "deleteBeforeReplace": [True],
    "retainOnDelete": [True],
    "ignoreChanges": [["size"], ["fixed"]],
    "replaceOnChanges": [["size"]],
    "replacementTrigger": ["1", "2"],
    "provider": [True],
    "secret": [True],
}
TYPE = "items:index:Item"


class History:
    """Each resource is a dictionary of what is set. It may refer only to those before it."""

    def __init__(self, seed):
        self.dice, self.prefix, self.made = random.Random(seed), f"h{seed}-", 0
        self.resources, self.provider = {}, {"region": "1", "label": "1"}
        # Whether a dependant goes ahead of a delete-first resource depends on timing if the program has just untied
        # the two. So a history that deletes first keeps its ties.
        self.deletes_first = self.dice.random() < 0.4
        self.versions = []
        for version in range(VERSIONS):
            before = self.urns()
            for resource in self.resources.values():
                resource.pop("aliases", None)
            for _ in range(self.dice.randint(2, 4)):
                self.add() if version == 0 else self.change()
            self.keep_some_identities(before)
            self.versions.append(self.program())

    def add(self):
        self.made += 1
        name = f"{self.prefix}{self.made}"
        self.resources[name] = {"note": name}
        for _ in range(self.dice.randint(0, 3)):
            self.edit(name)

    def edit(self, name):
        resource, earlier = self.resources[name], list(self.resources)[: list(self.resources).index(name)]
        key = self.dice.choice([*INPUTS, *INPUTS, *REFERENCES, *OPTIONS])
        is_tie = key in (*REFERENCES, "provider")
        if key == "deleteBeforeReplace" and not self.deletes_first or is_tie and self.deletes_first and key in resource:
            return
        if key in resource and self.dice.random() < 0.3:
            del resource[key]
        elif choices := (INPUTS | OPTIONS).get(key, earlier):
            resource[key] = self.dice.choice(choices)

    def change(self):
        kind = self.dice.choices(["edit", "add", "drop", "rename", "provider"], [10, 2, 2, 2, 1])[0]
        if kind == "add" or not self.resources:
            return self.add()
        name = self.dice.choice(list(self.resources))
        users = [(other, key) for other in self.resources.values() for key in REFERENCES if other.get(key) == name]
        if kind == "edit":
            self.edit(name)
        elif kind == "provider":
            self.provider[self.dice.choice(["region", "label"])] = self.dice.choice("123")
        elif kind == "rename":
            self.resources = {key + "x" * (key == name): value for key, value in self.resources.items()}
            for user, key in users:
                user[key] += "x"
        elif not (users and self.deletes_first):
            del self.resources[name]
            for user, key in users:
                del user[key]

    def urns(self):
        """By the note, which stays with a resource."""
        types = {}
        for name, resource in self.resources.items():
            types[name] = f"{types[resource['parent']]}${TYPE}" if "parent" in resource else TYPE
        return {self.resources[name]["note"]: f"urn:pulumi:test::p::{type_}::{name}" for name, type_ in types.items()}

    def keep_some_identities(self, before):
        """A resource with a new URN gets an alias, or else becomes another resource, with another note."""
        now, takes_aliases = self.urns(), self.deletes_first or self.dice.random() < 0.7
        for resource in self.resources.values():
            if before.get(resource["note"], now[resource["note"]]) != now[resource["note"]]:
                if takes_aliases:
                    resource["aliases"] = [before[resource["note"]]]
                else:
                    resource["note"] += "'"

    def program(self):
        provider = f"{self.prefix}provider"
        declared = {}
        if any("provider" in resource for resource in self.resources.values()):
            declared[provider] = {"type": "pulumi:providers:items", "properties": dict(self.provider)}
        for name, resource in self.resources.items():
            properties = {key: resource[key] for key in ("note", *INPUTS) if key in resource}
            properties |= {key: f"${{{resource[key]}.handle}}" for key in ("uses", "bound") if key in resource}
            if "secret" in resource and "size" in properties:
                properties["size"] = {"fn::secret": properties["size"]}
            options = {key: resource[key] for key in (*OPTIONS, "aliases") if key in resource and key != "secret"}
            options |= {key: f"${{{resource[key]}}}" for key in ("parent", "deletedWith") if key in resource}
            options |= {key: [f"${{{resource[key]}}}"] for key in ("dependsOn", "replaceWith") if key in resource}
            options |= {"provider": f"${{{provider}}}"} if "provider" in resource else {}
            declared[name] = {"type": TYPE, "properties": properties, "options": options}
        return declared


def play(args, cli, histories):
    """For each step, the calls in their order and the state, both by history."""
    with tempfile.TemporaryDirectory(prefix="histories-") as folder:
        root, plugins = Path(folder).resolve(), [{"name": "items", "version": "1.0.0", "source": False}]
        trial = suite.Trial(args, cli, "own", "histories", {"own": True, "plugins": plugins}, None, root)
        trial.install_plugins()
        trial.project.mkdir()
        # Otherwise Pulumi writes the whole state after each step.
        trial.env |= {"ITEMS_LOG": str(root / "calls"), "PULUMI_SKIP_CHECKPOINTS": "true"}
        steps = []
        for step in range(VERSIONS + 1):
            if step < VERSIONS:
                resources = {name: each for history in histories for name, each in history.versions[step].items()}
                program = {"name": "p", "runtime": "yaml", "resources": resources}
                (trial.project / "Pulumi.yaml").write_text(json.dumps(program))
            if step == 0:
                trial.prepare("stack", "init", "test", *suite.FAST_SECRETS)
            (root / "calls").write_text("")
            trial.env["ITEMS_STEP"] = str(step)
            trial.prepare("up" if step < VERSIONS else "destroy", "--yes", "--skip-preview", "--non-interactive")
            found = defaultdict(lambda: {"calls": [], "state": {}})
            for call in map(json.loads, (root / "calls").read_text().splitlines()):
                found[call["name"].split("-")[0]]["calls"].append(call)
            state = suite.normalise(json.loads(trial.call(cli, "stack", "export", "--show-secrets")[1]))
            for key, record in state.items():
                found[key.rpartition("::")[2].split("-")[0]]["state"][key] = record
            steps.append(found)
        return steps


def without_listed_differences(theirs, ours, after):
    """Takes out of the two results what docs/conformance.md lists, for the step that leads to the program `after`."""

    def option(resource, name):
        return resource.get("options", {}).get(name)

    def is_retained(resource):
        parent = option(resource, "parent")
        return option(resource, "retainOnDelete") or parent and is_retained(after[parent[2:-1]])

    def notes(condition):
        return {each["properties"]["note"] for each in after.values() if each["type"] == TYPE and condition(each)}

    retained = notes(is_retained)
    calls = [call for call in theirs["calls"] if call["call"] != "delete" or call["values"]["note"] not in retained]
    theirs, ours = comparable(theirs | {"calls": calls}), comparable(ours)

    def follows_a_renamed_resource(resource):
        leaders = [
            after[name[2:-1]]
            for name in [*(option(resource, "replaceWith") or []), option(resource, "deletedWith")]
            if name
        ]
        return any(option(leader, "aliases") or follows_a_renamed_resource(leader) for leader in leaders)

    ahead = notes(follows_a_renamed_resource) - set(theirs["deleted first"])
    ours["deleted first"] = [note for note in ours["deleted first"] if note not in ahead]
    return theirs, ours


def has_ignored_secret(versions):
    """Such a value stays secret in purlin, from that version on."""
    resources = [each for version in versions for each in version.values()]
    return any(
        isinstance(each["properties"].get("size"), dict) and each["options"].get("ignoreChanges") == ["size"]
        for each in resources
    )


def revealed(value):
    if isinstance(value, dict) and suite.SECRET in value:
        return value["value"] if "value" in value else json.loads(value["plaintext"])
    return {key: revealed(each) for key, each in value.items()} if isinstance(value, dict) else value


def comparable(found):
    """The order of calls counts only where a resource's old object goes before its new one comes."""
    calls = {f"{call['call']} {call['id']}": call["values"] for call in found["calls"]}
    notes = [(call["call"], call["values"]["note"]) for call in found["calls"]]
    made = [(place, note) for place, (call, note) in enumerate(notes) if call == "create"]
    first = sorted(note for place, note in made if ("delete", note) in notes[:place])
    return {"calls": calls, "count": len(found["calls"]), "deleted first": first, "state": found["state"]}


def compare(args, seeds):
    """Yields each history that differs, with its first step that does."""
    histories = [History(seed) for seed in seeds]
    theirs, ours = (play(args, cli, histories) for cli in (args.peer_bin / "pulumi", args.cli))
    for history in histories:
        for step, sides in enumerate(zip(theirs, ours, strict=True)):
            expected, got = (side[history.prefix[:-1]] for side in sides)
            expected, got = without_listed_differences(expected, got, [*history.versions, {}][step])
            if has_ignored_secret(history.versions[: step + 1]):
                expected, got = revealed(expected), revealed(got)
            if texts := list(suite.differences("", expected, got)):
                yield history, step, texts
                break


def main():
    args = suite.setup()
    first, last = map(int, args.cases[0].split(".."))
    batches = [range(start, min(start + BATCH, last + 1)) for start in range(first, last + 1, BATCH)]
    with ThreadPoolExecutor(2) as pool:
        found = [each for batch in pool.map(lambda seeds: list(compare(args, seeds)), batches) for each in batch]
    for history, step, texts in found:
        print(f"FAIL {history.prefix[:-1]}, step {step}", *texts, sep="\n     ")
        for version in history.versions[max(step - 1, 0) : step + 1]:
            print("   program", *(f"{name}: {json.dumps(each)}" for name, each in version.items()), sep="\n     ")
    print(f"{last + 1 - first - len(found)} of {last + 1 - first}")
    return bool(found)


if __name__ == "__main__":
    raise SystemExit(main())
