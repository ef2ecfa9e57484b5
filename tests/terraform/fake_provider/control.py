"""The tests' side of the fake provider."""

import io
import json
import os
import platform
import shlex
import signal
import sys
import zipfile
from pathlib import Path

from .cloud import Cloud

PLATFORM = f"{sys.platform}_{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(platform.machine(), platform.machine()) }"


class Fake(Cloud):
    def __init__(self, folder, plugins):
        super().__init__(folder)
        self.plugins = plugins

    def script(self, label, name="fake", protocol=6, schema_version=0, legacy=False):
        """All that shapes the schema is in the script, because purlin caches schemas for each executable."""
        settings = {"cloud": str(self.folder), "label": label, "name": name, "protocol": protocol}
        settings |= {"schema_version": schema_version, "legacy": legacy}
        command = shlex.join([sys.executable, "-m", "fake_provider.server", json.dumps(settings)])
        return f"#!/bin/sh\nPYTHONPATH={shlex.quote(str(Path(__file__).parents[1]))} exec {command}\n"

    def install(self, version="1.0.0", folder=None, name="fake", label=None, script=None, **settings):
        """Writes an executable, by default into the flat plugin folder. `started` gives its label, or version."""
        path = (folder or self.plugins) / f"terraform-provider-{name}_v{version}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script or self.script(label or version, name, **settings))
        path.chmod(0o755)
        return path

    def archive(self, version, name="fake", label=None):
        """A release's zip file."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for file, mode, text in [
                ("LICENSE.txt", 0o100644, "Use it freely.\n"),
                (f"terraform-provider-{name}_v{version}", 0o100755, self.script(label or version, name)),
            ]:
                entry = zipfile.ZipInfo(file)
                entry.external_attr = mode << 16
                archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def started(self):
        return {call["label"] for call in self.calls("start")}

    def changes(self):
        return [call["call"] for call in self.calls("create", "update", "delete")]

    def only_object(self):
        (state,) = self.objects().values()
        return state

    def living(self):
        """The ids of this fake's processes. The command line guards against a reused id, and a zombie has none."""

        def is_alive(pid):
            try:
                return bytes(self.folder) in Path(f"/proc/{pid}/cmdline").read_bytes()
            except OSError:
                return False

        return [call["pid"] for call in self.calls("start") if is_alive(call["pid"])]

    def end_survivors(self):
        for pid in self.living():
            os.kill(pid, signal.SIGKILL)
