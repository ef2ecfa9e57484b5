"""Runs a Pulumi program on the official SDK, whose wheel has no launcher of its own.

The one argument is JSON: the entry point, what kind of run this is, and the SDK's settings.
"""

import sys

# `python -c` puts the program's folder first, where a file could shadow a module that is needed here.
if sys.path and not sys.path[0]:
    del sys.path[0]

import asyncio
import copy
import gc
import inspect
import json
import logging
import os
import runpy
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any, Optional

# python/mod.rs reads these. Success is not 0, so that a stray os._exit(0) does not pass for it.
EXIT_REPORTED = 32
EXIT_NO_SDK = 97
EXIT_COMPLETE = 98
# unopened.rs has the same prefix.
UNOPENED = "purlin-unopened-7c1e52b9: "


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


def trim_overhead(sdk: ModuleType, debug: bool) -> None:
    """Three costs that grow with the number of resources, and that change nothing of what a program declares."""

    def wait_in_batches(tasks: Any, **options: Any) -> Any:
        if options == {"return_when": asyncio.FIRST_COMPLETED}:
            options = {"return_when": asyncio.FIRST_EXCEPTION, "timeout": 0.1}
        return asyncio.wait(tasks, **options)

    # At its end the SDK starts to wait for all outputs anew whenever one resolves, which takes quadratic time.
    waiting = sys.modules.get("pulumi.runtime.stack")
    if waiting is not None:
        vars(waiting)["asyncio"] = SimpleNamespace(**vars(asyncio) | {"wait": wait_in_batches})
    # It logs three lines for each resource, and stops the program until each has been delivered.
    if not debug:
        sdk.log.debug = lambda *_arguments, **_options: None
    # Nearly all that a program allocates lives until its end.
    gc.set_threshold(50_000)


def tell_outputs_apart(sdk: ModuleType, shared_stack: Optional[str]) -> None:
    """The SDK takes all of a stack's outputs for unknown if one is, which would show changes that will not happen.

    To a shared stack, what another project's shared stack lacks is unknown too: only dedicated resources can use it.
    """

    def narrow(original: Any) -> Any:
        def look_up(reference: Any, name: Any) -> Any:
            def only(stack: str, outputs: Any) -> Any:
                if not isinstance(outputs, dict) or not isinstance(name, str):
                    return outputs
                if name in outputs:
                    return {name: outputs[name]}
                return sdk.output.UNKNOWN if stack.split("/")[-1] == shared_stack else {}

            view = copy.copy(reference)
            view.outputs = reference.name.apply(lambda stack: reference.outputs.apply(partial(only, stack), True))
            return original(view, name)

        return look_up

    for method in ("get_output", "require_output", "get_output_details"):
        if hasattr(sdk.StackReference, method):
            setattr(sdk.StackReference, method, narrow(getattr(sdk.StackReference, method)))


def refuse_unopened_secrets(sdk: ModuleType) -> None:
    """Makes the program fail where it uses another stack's secret that could not be decrypted."""

    class UndecryptableSecret:
        def __init__(self, placeholder: str) -> None:
            self._message = f"{placeholder[len(UNOPENED) :]}: get that stack's key"

        def _fail(self, *_: Any) -> Any:
            raise sdk.RunError(self._message)

        __eq__ = __str__ = __repr__ = __format__ = __reduce_ex__ = __iter__ = __len__ = __getitem__ = _fail

        # The SDK tests every value for truth and for marks of its own, also on the way to a plain output.
        def __bool__(self) -> bool:
            return sys._getframe(1).f_globals.get("__name__") == "pulumi.output" or self._fail()

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            return self._fail()

    def guard(value: Any) -> Any:
        return UndecryptableSecret(value) if isinstance(value, str) and value.startswith(UNOPENED) else value

    def guard_all(outputs: Any) -> Any:
        return {name: guard(value) for name, value in outputs.items()} if isinstance(outputs, dict) else outputs

    def initialize(reference: Any, *arguments: Any, **options: Any) -> None:
        original(reference, *arguments, **options)
        reference.outputs = reference.outputs.apply(guard_all, True)

    def refuse(value: Any) -> Any:
        return value._fail() if isinstance(value, UndecryptableSecret) else value

    def refusing(look_up: Any) -> Any:
        return lambda reference, name: look_up(reference, name).apply(refuse, True)

    original = sdk.StackReference.__init__
    sdk.StackReference.__init__ = initialize
    sdk.StackReference.get_output = refusing(sdk.StackReference.get_output)
    sdk.StackReference.require_output = refusing(sdk.StackReference.require_output)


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
    try:
        import pulumi
    except ModuleNotFoundError as error:
        if error.name != "pulumi":
            raise
        return EXIT_NO_SDK
    sys.argv = [entry]
    sys.path.insert(0, os.getcwd())
    configure(pulumi, settings)
    trim_overhead(pulumi, request["debug"])
    refuse_unopened_secrets(pulumi)
    if request["looks_ahead"] or request["shared_stack"]:
        tell_outputs_apart(pulumi, request["shared_stack"])
    return run(pulumi, entry, settings["parallel"])


sys.exit(main())
