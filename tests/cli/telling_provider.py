"""A provider that writes what it is sent to calls.jsonl. Its resources have a view, and it takes extensions."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import grpc
from lab_provider.values import decode, encode
from odd_provider import METHODS, serve
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc
from pulumi.runtime.proto import provider_pb2 as pb
from pulumi.runtime.proto import resource_status_pb2 as status
from pulumi.runtime.proto.resource_status_pb2_grpc import ResourceStatusStub

extensions = []


def tell(method, **facts):
    with open("calls.jsonl", "a") as log:
        print(json.dumps({"method": method, **facts}), file=log)


def publish(request, op, inputs):
    if "part" in decode(inputs):
        state = status.ViewStepState(inputs=inputs, outputs=inputs)
        step = status.ViewStep(op=op, type="telling:index:Part", name=f"{request.name}-part", new=state)
        steps = status.PublishViewStepsRequest(token=request.resource_status_token, steps=[step])
        ResourceStatusStub(grpc.insecure_channel(request.resource_status_address)).PublishViewSteps(steps)


def parameterize(request, _):
    extensions.append(request.value.value.decode())
    return pb.ParameterizeResponse(name=request.value.name, version=request.value.version)


def configure(request, context):
    tell("configure", variables=dict(request.variables))
    return METHODS["Configure"][1](request, context)


def diff_config(_, context):
    """As old releases of the Kubernetes plugin answer."""
    context.abort(grpc.StatusCode.UNKNOWN, "rpc error: code = Unimplemented desc = DiffConfig is not yet implemented")


def get_schema(request, _):
    resources = (
        {"telling:index:Added": {"inputProperties": {"part": {}}}, "more:index:Own": {}}
        if request.subpackage_name
        else {"telling:index:T": {}}
    )
    return pb.GetSchemaResponse(schema=json.dumps({"name": "telling", "resources": resources}) if extensions else "")


def create(request, _):
    tell(
        "create", extensions=extensions, **{name: os.environ.get(name) for name in ("PULUMI_CONFIG", "PULUMI_PROJECT")}
    )
    publish(request, "CREATE", request.properties)
    if "daemon" in decode(request.properties):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        wait = "trap '' INT; touch ready; for i in $(seq 300); do [ -e go ] && exec touch alive; sleep 0.1; done"
        subprocess.Popen(["sh", "-c", wait], **quiet)
        while not Path("ready").exists():
            time.sleep(0.01)
    for text in decode(request.properties).get("statuses", []):
        log = engine_pb2.LogRequest(severity="INFO", message=text, urn=request.urn, ephemeral=True)
        engine_pb2_grpc.EngineStub(grpc.insecure_channel(sys.argv[-1])).Log(log)
    return pb.CreateResponse(id=request.name, properties=request.properties)


def diff(request, _):
    tell("diff", old=decode(request.old_inputs))
    while Path("stall").exists():
        time.sleep(0.05)
    return pb.DiffResponse()


def update(request, _):
    tell("update", old=decode(request.olds), new=decode(request.news), views=[view.name for view in request.old_views])
    publish(request, "UPDATE", request.news)
    return pb.UpdateResponse(properties=request.news)


def read(request, _):
    tell("read", old=decode(request.properties))
    while Path("stall").exists():
        time.sleep(0.05)
    return pb.ReadResponse(id=request.id, properties=encode(decode(request.properties)), inputs=request.inputs)


def delete(request, _):
    views = [view.name for view in request.old_views]
    tell("delete", old=decode(request.properties), views=views, extensions=extensions)
    return b""


def leave(*_):
    tell("interrupt")
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, leave)
    own = {
        "Parameterize": (pb.ParameterizeRequest, parameterize),
        "Configure": (pb.ConfigureRequest, configure),
        "GetSchema": (pb.GetSchemaRequest, get_schema),
        "Create": (pb.CreateRequest, create),
        "Diff": (pb.DiffRequest, diff),
        "Update": (pb.UpdateRequest, update),
        "Read": (pb.ReadRequest, read),
        "Delete": (pb.DeleteRequest, delete),
    }
    if os.environ.get("OLD_DIFF_CONFIG"):
        own["DiffConfig"] = (pb.DiffRequest, diff_config)
    serve(METHODS | own)
