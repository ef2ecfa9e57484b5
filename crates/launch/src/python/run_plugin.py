"""Runs a plugin as `python FOLDER` or `python -m MODULE` would."""

import importlib
import runpy
import sys
from typing import Any


def keep_secrets_in_methods(server: str) -> None:
    """The SDK asks what the engine supports before Construct and not before Call, which then unwraps every secret."""
    try:
        servicer = importlib.import_module(server).ProviderServicer
        ask = importlib.import_module("pulumi.runtime.settings")._load_monitor_feature_support
        read_arguments = servicer._call_args
    except (ImportError, AttributeError):
        return

    async def ask_first(*arguments: Any) -> Any:
        await ask()
        return await read_arguments(*arguments)

    servicer._call_args = staticmethod(ask_first)


def main() -> None:
    # `-c` puts the working folder there, which is the program's and not the plugin's.
    sys.path[:] = filter(None, sys.path)
    keep_secrets_in_methods("pulumi.provider.server")
    keep_secrets_in_methods("pulumi.provider.experimental.server")
    del sys.argv[0]
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


main()
