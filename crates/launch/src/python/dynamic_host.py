"""Runs the SDK's host for dynamic providers, with one more function: whether it has its own `read` and `delete`."""

import importlib.util
import sys
from typing import Any


def _add_read_query(token: str, answer: str, delete_answer: str) -> None:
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
            get_provider = globals()["get_provider"]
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


def _run_host() -> None:
    # It runs in this module, as under `python -m`, since unpickled code may look there for its globals.
    spec: Any = importlib.util.find_spec("pulumi.dynamic.__main__")
    globals().update(__package__=spec.parent, __spec__=spec, __file__=spec.origin)
    sys.argv[:] = [spec.origin, *sys.argv[4:]]
    exec(spec.loader.get_code(spec.name), globals())


_add_read_query(*sys.argv[1:4])
_run_host()
