"""Every change that purlin makes to Pulumi's Python SDK. Each is tested on the SDKs 3.125.0 and 3.272.0."""

import asyncio
import copy
import gc
import importlib
import importlib.util
import inspect
import itertools
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, Optional

# unopened.rs has the same prefix.
UNOPENED = "purlin-unopened-7c1e52b9: "


def patch_program(debug: bool, looks_ahead: bool, shared_stack: Optional[str]) -> None:
    apply(refuse_unopened_secrets, required=True)
    if looks_ahead or shared_stack:
        apply(tell_outputs_apart, shared_stack, required=bool(shared_stack))
    if not debug:
        apply(drop_debug_messages)
    apply(wait_in_batches)
    apply(drop_stack_traces)


def apply(patch: Callable[..., None], *arguments: Any, required: bool = False) -> None:
    if not required and os.environ.get("PURLIN_SKIP_OPTIONAL_PATCHES", "").lower() in ("1", "true"):
        return
    try:
        patch(*arguments)
    except (ImportError, AttributeError) as error:
        message = f"purlin cannot apply its patch `{patch.__name__}` to this Pulumi SDK ({error})"
        if required:
            sys.exit(f"{message}, and it is not safe to go on: upgrade purlin, or use an SDK from 3.125 to 3.272")
        print(f"{message}, and goes on without it", file=sys.stderr)


def join_config() -> None:
    """Joins config that was too large for one variable. It stays out of the variables, or no child could be started."""
    if os.environ.get("PULUMI_CONFIG") != "{}" or "PURLIN_CONFIG_0" not in os.environ:
        return
    parts = (os.environ.pop(f"PURLIN_CONFIG_{number}") for number in itertools.count())
    config = json.loads("".join(itertools.takewhile(bool, parts)))
    for module in ("pulumi.runtime.config", "pulumi.runtime"):
        replace(module, "get_config_env", lambda: dict(config))


def refuse_unopened_secrets() -> None:
    """Makes the program fail where it uses another stack's secret that could not be decrypted."""
    pulumi = importlib.import_module("pulumi")

    class UndecryptableSecret:
        def __init__(self, placeholder: str) -> None:
            self._message = f"{placeholder[len(UNOPENED) :]}: get that stack's key"

        def _fail(self, *_: Any) -> Any:
            raise pulumi.RunError(self._message)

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

    original = pulumi.StackReference.__init__
    pulumi.StackReference.__init__ = initialize
    pulumi.StackReference.get_output = refusing(pulumi.StackReference.get_output)
    pulumi.StackReference.require_output = refusing(pulumi.StackReference.require_output)


def keep_secrets_in_methods() -> None:
    """The SDK asks what the engine supports before Construct and not before Call, which then unwraps every secret."""
    if importlib.util.find_spec("pulumi") is None:
        return
    settings = importlib.import_module("pulumi.runtime.settings")
    # Older SDKs ask whenever they meet a secret.
    if inspect.iscoroutinefunction(getattr(settings, "monitor_supports_secrets", None)):
        return

    async def ask_first(read_arguments: Any, *arguments: Any) -> Any:
        await ask()
        return await read_arguments(*arguments)

    ask = settings._load_monitor_feature_support
    servers = [importlib.import_module("pulumi.provider.server")]
    # Only some versions have the second server.
    with suppress(ModuleNotFoundError):
        servers.append(importlib.import_module("pulumi.provider.experimental.server"))
    for server in servers:
        server.ProviderServicer._call_args = staticmethod(partial(ask_first, server.ProviderServicer._call_args))


def add_read_query(token: str, answer: str, delete_answer: str) -> None:
    """Lets purlin ask whether a dynamic provider has its own `read` and `delete`. The defaults only pretend to work."""
    from pulumi.dynamic import ResourceProvider
    from pulumi.runtime import proto
    from pulumi.runtime.proto import provider_pb2_grpc

    def reads(provider: Any) -> bool:
        read = getattr(provider, "read", ResourceProvider.read)
        code = getattr(read, "__code__", None)
        if code is None:
            return True
        # Like the default, a `read` that names nothing but these can only repeat what it is given.
        echoing = {"ReadResult", "dict", "dynamic", "pulumi", "read", "super", "__class__"}
        return not echoing.issuperset((*code.co_names, *code.co_freevars))

    def deletes(provider: Any) -> bool:
        code = getattr(getattr(provider, "delete", ResourceProvider.delete), "__code__", None)
        return code is None or bool(code.co_names or code.co_freevars)

    def add(servicer: Any, server: Any) -> None:
        usual_invoke = servicer.Invoke

        def invoke(request: Any, context: Any) -> Any:
            if request.tok != token:
                return usual_invoke(request, context)
            get_provider = sys.modules["__main__"].get_provider
            # Older SDKs give a provider no configuration.
            arguments = [dict(request.args), getattr(servicer, "_config", {})][: get_provider.__code__.co_argcount]
            provider, response = get_provider(*arguments), proto.InvokeResponse()
            getattr(response, "return").update({answer: reads(provider), delete_answer: deletes(provider)})
            return response

        servicer.Invoke = invoke
        usual_add(servicer, server)

    module: Any = provider_pb2_grpc
    usual_add = module.add_ResourceProviderServicer_to_server
    module.add_ResourceProviderServicer_to_server = add


def tell_outputs_apart(shared_stack: Optional[str]) -> None:
    """The SDK takes all of a stack's outputs for unknown if one is, which would show changes that will not happen.

    A shared stack also needs an output that another project's shared stack lacks to be unknown, and not None.
    """
    pulumi = importlib.import_module("pulumi")
    unknown = pulumi.output.UNKNOWN

    def narrow(original: Any) -> Any:
        def look_up(reference: Any, name: Any) -> Any:
            def only(stack: str, outputs: Any) -> Any:
                if not isinstance(outputs, dict) or not isinstance(name, str):
                    return outputs
                if name in outputs:
                    return {name: outputs[name]}
                return unknown if stack.split("/")[-1] == shared_stack else {}

            view = copy.copy(reference)
            view.outputs = reference.name.apply(lambda stack: reference.outputs.apply(partial(only, stack), True))
            return original(view, name)

        return look_up

    for method in ("get_output", "require_output", "get_output_details"):
        setattr(pulumi.StackReference, method, narrow(getattr(pulumi.StackReference, method)))


def drop_debug_messages() -> None:
    """The SDK logs three lines for each resource, and stops the program until each has been delivered."""
    replace("pulumi.log", "debug", lambda *_arguments, **_options: None)


def wait_in_batches() -> None:
    """At its end the SDK starts to wait for all outputs anew whenever one resolves, which takes quadratic time."""

    def wait(tasks: Any, **options: Any) -> Any:
        if options == {"return_when": asyncio.FIRST_COMPLETED}:
            options = {"return_when": asyncio.FIRST_EXCEPTION, "timeout": 0.1}
        return asyncio.wait(tasks, **options)

    replace("pulumi.runtime.stack", "asyncio", SimpleNamespace(**vars(asyncio) | {"wait": wait}))


def drop_stack_traces() -> None:
    """Newer SDKs send where each resource is declared, which purlin does not use."""
    resource: Any = importlib.import_module("pulumi.runtime.resource")
    if hasattr(resource, "_get_stack_trace"):
        resource._get_stack_trace = resource.source_pb2.StackTrace


def collect_garbage_less_often() -> None:
    """Nearly all that a program allocates lives until its end."""
    gc.set_threshold(50_000)


def replace(module_name: str, name: str, value: Any) -> None:
    module = importlib.import_module(module_name)
    if not hasattr(module, name):
        raise AttributeError(f"{module_name} has no {name}")
    setattr(module, name, value)
