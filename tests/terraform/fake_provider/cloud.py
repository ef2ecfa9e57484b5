"""The folder that the provider and the tests share: objects, the record of calls, and the present fault."""

import json
import os
from pathlib import Path


class Cloud:
    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "objects").mkdir(parents=True, exist_ok=True)

    def objects(self):
        return {path.name: json.loads(path.read_text()) for path in sorted((self.folder / "objects").iterdir())}

    def get(self, key):
        path = self.folder / "objects" / key
        return json.loads(path.read_text()) if path.exists() else None

    def put(self, key, state):
        (self.folder / "objects" / key).write_text(json.dumps(state))

    def edit(self, key, **changes):
        self.put(key, self.get(key) | changes)

    def remove(self, key):
        (self.folder / "objects" / key).unlink(missing_ok=True)

    def record(self, call, **details):
        # A single appending write keeps the lines of several processes apart.
        with open(self.folder / "calls", "ab", buffering=0) as file:
            file.write(json.dumps({"call": call, "pid": os.getpid()} | details).encode() + b"\n")

    def calls(self, *names):
        """The calls with any of these names, or all, in the order of their arrival."""
        path = self.folder / "calls"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [call for call in map(json.loads, lines) if not names or call["call"] in names]

    def forget_calls(self):
        (self.folder / "calls").unlink(missing_ok=True)

    @property
    def fault(self):
        path = self.folder / "fault"
        return path.read_text() if path.exists() else ""

    @fault.setter
    def fault(self, name):
        (self.folder / "fault").write_text(name)
