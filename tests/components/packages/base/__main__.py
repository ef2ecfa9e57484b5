"""A provider that is no package until it is given a name and a flavour. Then it behaves as lab does."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import grpc
from helpers import note
from lab_provider.cloud import Cloud
from lab_provider.server import LabProvider
from pulumi.runtime.proto import provider_pb2 as pb
from pulumi.runtime.proto import provider_pb2_grpc

VERSION = "2.3.4"


class Base(LabProvider):
    package = flavour = None

    def Parameterize(self, request, context):
        if request.HasField("args"):
            if len(request.args.args) != 2:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "give a name and a flavour")
            self.package, self.flavour = request.args.args
            note(["args", *request.args.args])
        else:
            self.package, self.flavour = request.value.name, request.value.value.decode().removeprefix("flavour=")
            note(["value", request.value.name, request.value.version, request.value.value.decode()])
        return pb.ParameterizeResponse(name=self.package, version=VERSION)

    def GetSchema(self, request, context):
        if not self.package:
            return pb.GetSchemaResponse(schema=json.dumps({"name": "base", "version": "1.0.0"}))
        text = {"type": "string"}
        item = {"inputProperties": {"value": text}, "properties": {"value": text, "flavour": text}}
        schema = {
            "name": self.package,
            "version": VERSION,
            "resources": {f"{self.package}:index:Item": item},
            "parameterization": {
                "baseProvider": {"name": "base", "version": "1.0.0"},
                "parameter": base64.b64encode(f"flavour={self.flavour}".encode()).decode(),
            },
        }
        return pb.GetSchemaResponse(schema=json.dumps(schema))

    def Configure(self, request, context):
        if not self.package:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "Configure came before Parameterize")
        return super().Configure(request, context)

    def _outputs(self, id, inputs, revision):
        return super()._outputs(id, inputs, revision) | {"flavour": self.flavour}


server = grpc.server(ThreadPoolExecutor(max_workers=8))
provider_pb2_grpc.add_ResourceProviderServicer_to_server(Base(Cloud()), server)
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
try:
    server.wait_for_termination()
except KeyboardInterrupt:
    server.stop(grace=None)
