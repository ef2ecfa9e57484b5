"""A process that starts ahead of its turn loads the last run's libraries, and none of the user's code."""

import atexit
import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

BEGAN = time.time()


def serve(record: str, is_generated: Callable[[str], bool]) -> None:
    """Returns when it is the program's turn. `record` is the file that lists the libraries."""
    libraries: list[str] = []
    with suppress(OSError, ValueError), open(record) as file:
        libraries = json.load(file)
    if os.environ.pop("PURLIN_STANDBY", None):
        is_whole = warm_up(libraries)
        if not sys.stdin.buffer.read():
            os._exit(0)
        if (not is_whole or is_stale(libraries)) and sys.version_info >= (3, 10):
            os._exit(subprocess.call([sys.executable, *sys.orig_argv[1:]]))
    atexit.register(remember, record, libraries, is_generated)


def warm_up(libraries: list[str]) -> bool:
    try:
        for name in libraries if sys.version_info >= (3, 10) else ():
            # A deferred module is loaded by the first question.
            hasattr(importlib.import_module(name), "anything")
    except Exception:
        return False
    return True


def loaded_files() -> dict[str, str]:
    """A module that is still deferred has another type, and would be loaded by any question."""
    loaded = {name: module for name, module in list(sys.modules.items()) if type(module) is ModuleType}
    return {name: path for name, module in loaded.items() if (path := vars(module).get("__file__"))}


def is_stale(libraries: list[str]) -> bool:
    """Whether something has been installed meanwhile, or the program's folder has a package of the same name."""
    packages = {name.partition(".")[0] for name in libraries}
    if any(os.path.exists(name) or os.path.exists(f"{name}.py") for name in packages):
        return True
    try:
        return any(os.stat(path).st_ctime > BEGAN for path in loaded_files().values())
    except OSError:
        return True


def remember(record: str, earlier: list[str], is_generated: Callable[[str], bool]) -> None:
    # A package's `config` reads the stack's settings as it loads.
    candidates = {name: path for name, path in loaded_files().items() if name.startswith("pulumi_")}
    libraries = sorted(name for name, path in candidates.items() if ".config" not in name and is_generated(path))
    if libraries != earlier:
        with suppress(OSError):
            os.makedirs(os.path.dirname(record), exist_ok=True)
            with open(record, "w") as file:
                json.dump(libraries, file)
