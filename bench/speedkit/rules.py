"""What fifty rules in CEL add to a preview of the Python program."""

from __future__ import annotations

import json
import statistics
import tempfile
from pathlib import Path

from .project import Cli, PythonProject, expect

RULES, RESOURCES, TIMEOUT = 50, 1000, 300
CONDITIONS = [
    "inputs.revision < {n} + 10",
    "has(inputs.tags) && 'tag1' in inputs.tags && inputs.label != 'x{n}'",
    "inputs.label.startsWith('r') && size(inputs.document) > {n}",
    "inputs.tags.all(key, !key.endsWith('-{n}'))",
    "operation.kind != 'replace' || stack.name != 'prod{n}'",
]


def previews(cli: Cli, venv: Path, applying: int, runs: int) -> tuple[float, float]:
    """Median seconds with the pack and without, in turns. So many of its rules are for the program's one type."""
    with tempfile.TemporaryDirectory() as root:
        project, pack = PythonProject(cli, Path(root), TIMEOUT, venv, RESOURCES), Path(root) / "pack"
        rules = [
            {
                "name": f"rule-{n}",
                "type": "noop:Item" if n < applying else f"other:Type{n}",
                "condition": CONDITIONS[n % len(CONDITIONS)].format(n=n),
            }
            for n in range(RULES)
        ]
        # It shows that every resource was looked at.
        rules[0] |= {"condition": "!inputs.label.endsWith('99')", "enforcementLevel": "advisory"}
        pack.mkdir()
        (pack / "PulumiPolicy.yaml").write_text(json.dumps({"name": "bench", "runtime": "cel", "rules": rules}))
        pairs = [(project.call("preview", "--policy-pack", str(pack)), project.call("preview")) for _ in range(runs)]
        expect(all(own.stdout.count("[advisory]") == RESOURCES // 100 for own, _ in pairs), "the rules did not run")
        return statistics.median(own.wall for own, _ in pairs), statistics.median(bare.wall for _, bare in pairs)
