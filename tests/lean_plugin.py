"""Runs a plugin that needs only the gRPC messages of Pulumi's SDK: `python lean_plugin.py SCRIPT ARGUMENTS`.

Nearly every command of every test starts the lab provider, and importing the rest of the SDK would double its start.
"""

import gc
import importlib.util
import runpy
import sys

# The plugin is short-lived, and collecting takes a good part of its imports' time.
gc.disable()
# The packages exist, so their modules can be imported, but their __init__.py never runs.
for name in ("pulumi", "pulumi.runtime", "pulumi.runtime.proto"):
    sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
