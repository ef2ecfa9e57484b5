"""Runs a Pulumi program on the official SDK, whose wheel has no launcher of its own.

The one argument is JSON: the entry point, what kind of run this is, and the SDK's settings.
"""

import sys

# `python -c` puts the program's folder first, where a file could shadow a module that is needed here.
if sys.path and not sys.path[0]:
    del sys.path[0]

import asyncio
import inspect
import json
import logging
import os
import runpy
import traceback
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any, Optional

import lazy_imports
import sdk_patches
import standby

# python/mod.rs reads these. Success is not 0, so that a stray os._exit(0) does not pass for it.
EXIT_REPORTED = 32
EXIT_NO_SDK = 97
EXIT_COMPLETE = 98


def hide_machinery(error: Optional[traceback.TracebackException], folders: tuple[str, ...]) -> None:
    """Leaves only the user's frames in a traceback and in those that it is chained to."""
    while error is not None:
        error.stack[:] = [frame for frame in error.stack if not frame.filename.startswith(folders)]
        earlier = error.__cause__ or error.__context__
        # The SDK restates the engine's refusals, and gRPC's own account of them adds nothing.
        if earlier is not None and "RpcError: <" in "".join(earlier.format_exception_only()):
            error.__cause__ = error.__context__ = earlier = None
        error = earlier


def describe(error: BaseException, sdk: ModuleType) -> str:
    packages = (sdk, asyncio, sys.modules["concurrent"])
    folders = [os.path.dirname(package.__file__ or "?") + os.sep for package in packages]
    details = traceback.TracebackException.from_exception(error)
    hide_machinery(details, ("<string>", "<frozen ", runpy.__file__, *folders))
    return "the program failed with an unhandled exception:\n" + "".join(details.format())


def configure(sdk: ModuleType, settings: dict[str, Any]) -> None:
    runtime = sdk.runtime
    runtime.set_all_config(runtime.get_config_env(), runtime.get_config_secret_keys_env())
    # Older SDKs know fewer settings.
    known = inspect.signature(runtime.Settings).parameters
    runtime.configure(runtime.Settings(**{key: value for key, value in settings.items() if key in known}))


def run(sdk: ModuleType, entry: str, parallel: int) -> int:
    def program() -> None:
        runpy.run_path(entry, run_name="__main__")

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    # Each call to the engine occupies a thread for as long as its step takes.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=4 * parallel))
    # A failed run leaves futures behind, and asyncio would report each of them.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    try:
        loop.run_until_complete(sdk.runtime.run_in_stack(program))
    except KeyboardInterrupt:
        return EXIT_REPORTED
    except SystemExit as stop:
        # The SDK finishes its calls before it lets an exit through, unless that came from a callback.
        if stop.code in (0, None) and not asyncio.all_tasks(loop):
            return EXIT_COMPLETE
        sdk.log.error(f"the program called sys.exit({stop.code!r}) before it was done")
    except sdk.RunError as error:
        sdk.log.error(str(error))
    except BaseException as error:
        sdk.log.error(describe(error, sdk))
    else:
        return EXIT_COMPLETE
    return EXIT_REPORTED


def main() -> int:
    request = json.loads(sys.argv[1])
    entry, settings = request["entry"], request["settings"]
    sdk_patches.apply(sdk_patches.collect_garbage_less_often)
    sdk_patches.apply(lazy_imports.import_on_use)
    try:
        import pulumi
    except ModuleNotFoundError as error:
        if error.name != "pulumi":
            raise
        return EXIT_NO_SDK
    standby.serve(request["libraries"], lazy_imports.is_generated)
    sys.argv = [entry]
    sys.path.insert(0, os.getcwd())
    sdk_patches.apply(sdk_patches.join_config, required=True)
    configure(pulumi, settings)
    sdk_patches.patch_program(request["debug"], request["looks_ahead"], request["shared_stack"])
    return run(pulumi, entry, settings["parallel"])


sys.exit(main())
