"""Runs the SDK's host for dynamic providers, with one more function: whether it has its own `read` and `delete`."""

import importlib.util
import sys
from typing import Any

import sdk_patches


def _run_host() -> None:
    # It runs in this module, as under `python -m`, since unpickled code may look there for its globals.
    spec: Any = importlib.util.find_spec("pulumi.dynamic.__main__")
    globals().update(__package__=spec.parent, __spec__=spec, __file__=spec.origin)
    sys.argv[:] = [spec.origin, *sys.argv[4:]]
    exec(spec.loader.get_code(spec.name), globals())


sdk_patches.apply(sdk_patches.join_config, required=True)
sdk_patches.apply(sdk_patches.add_read_query, *sys.argv[1:4], required=True)
_run_host()
