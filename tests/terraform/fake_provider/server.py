"""The provider's process: its handshake, its gRPC methods and its end."""

import json
import os
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import grpc

from .cloud import Cloud
from .provider import ERROR, Provider
from .values import Refusal
from .wire import Message, encode

COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
# Each answer, its method in protocol 5, its method in protocol 6 if that differs, and its field for diagnostics.
METHODS = [
    (Provider.get_schema, "GetSchema", "GetProviderSchema", 4),
    (Provider.get_identity_schemas, "GetResourceIdentitySchemas", None, 2),
    (Provider.validate_provider, "PrepareProviderConfig", "ValidateProviderConfig", 2),
    (Provider.configure, "Configure", "ConfigureProvider", 1),
    (Provider.validate, "ValidateResourceTypeConfig", "ValidateResourceConfig", 1),
    (Provider.upgrade, "UpgradeResourceState", None, 2),
    (Provider.upgrade_identity, "UpgradeResourceIdentity", None, 2),
    (Provider.plan, "PlanResourceChange", None, 4),
    (Provider.apply, "ApplyResourceChange", None, 3),
    (Provider.read, "ReadResource", None, 2),
    (Provider.import_state, "ImportResourceState", None, 2),
    (Provider.validate_data, "ValidateDataSourceConfig", "ValidateDataResourceConfig", 1),
    (Provider.read_data, "ReadDataSource", None, 2),
    (Provider.stop, "Stop", "StopProvider", None),
]


def provider_service(provider):
    def handler(answer, diagnostics):
        def handle(request, _):
            try:
                return answer(provider, request)
            except Refusal as refusal:
                return {diagnostics: {1: ERROR, 2: str(refusal)}}

        return grpc.unary_unary_rpc_method_handler(handle, Message, encode)

    handlers = {
        (provider.protocol == 6 and in_6) or in_5: handler(answer, diagnostics)
        for answer, in_5, in_6, diagnostics in METHODS
    }
    return grpc.method_handlers_generic_handler(f"tfplugin{provider.protocol}.Provider", handlers)


def controller_service(cloud):
    def shut_down(*_):
        cloud.record("shutdown")
        if cloud.fault != "ignore-shutdown":
            os._exit(0)
        return b""

    handlers = {"Shutdown": grpc.unary_unary_rpc_method_handler(shut_down)}
    return grpc.method_handlers_generic_handler("plugin.GRPCController", handlers)


def serve(cloud, label, **settings):
    if os.environ.get("TF_PLUGIN_MAGIC_COOKIE") != COOKIE:
        sys.exit("this program is a plugin")
    # Like a real provider, it survives Ctrl-C and the loss of its client.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cloud = Cloud(cloud)
    socket = tempfile.mktemp(prefix="plugin", dir=os.environ.get("PLUGIN_UNIX_SOCKET_DIR"))
    cloud.record(
        "start",
        label=label,
        logging={key: value for key, value in os.environ.items() if key.startswith("TF_LOG")},
        socket_folder_mode=os.stat(os.path.dirname(socket)).st_mode & 0o777,
    )
    services = [provider_service(Provider(cloud, **settings)), controller_service(cloud)]
    server = grpc.server(ThreadPoolExecutor(16), services)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|{settings['protocol']}|unix|{socket}|grpc|", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
