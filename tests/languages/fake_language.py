"""A language plugin whose programs are JSON: {"things": [NAME...], "error": TEXT, "crash": true}."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto import language_pb2, language_pb2_grpc, plugin_pb2, resource_pb2, resource_pb2_grpc


def crash():
    print("the runtime fell over", file=sys.stderr, flush=True)
    os._exit(3)


class Language(language_pb2_grpc.LanguageRuntimeServicer):
    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version="1.0.0")

    def GetRequiredPlugins(self, request, context):
        return language_pb2.GetRequiredPluginsResponse()

    def InstallDependencies(self, request, context):
        Path(request.info.program_directory, "restored").touch()
        yield language_pb2.InstallDependenciesResponse(stdout=b"restored the packages\n")

    def Run(self, request, context):
        program = json.loads(Path(request.info.program_directory, "program.json").read_text())
        monitor = resource_pb2_grpc.ResourceMonitorStub(grpc.insecure_channel(request.monitor_address))

        def register(**fields):
            return monitor.RegisterResource(resource_pb2.RegisterResourceRequest(**fields)).urn

        stack = register(type="pulumi:pulumi:Stack", name=f"{request.project}-{request.stack}")
        for name in program.get("things", []):
            register(type="lab:index:Thing", name=name, custom=True, parent=stack)
        if program.get("crash"):
            crash()
        outputs = resource_pb2.RegisterResourceOutputsRequest(urn=stack)
        outputs.outputs.update(
            {
                "config": dict(request.config),
                "options": MessageToDict(request.info.options),
                "launcher": os.environ["LAUNCHER"],
            }
        )
        monitor.RegisterResourceOutputs(outputs)
        return language_pb2.RunResponse(error=program.get("error", ""))


if __name__ == "__main__":
    if os.environ.get("CRASH_AT_START"):
        crash()
    server = grpc.server(ThreadPoolExecutor())
    language_pb2_grpc.add_LanguageRuntimeServicer_to_server(Language(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()
