"""A provider that misbehaves as its `act` input says."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from lab_provider.values import SIGNATURE, UNKNOWN, decode, encode
from pulumi.runtime.proto import provider_pb2 as pb

BYTES = {SIGNATURE: "803fd3297a5875dc03ca845dda5d2a98", "value": "//4="}


def create(request, context):
    inputs = decode(request.properties)
    act = inputs["act"]
    if act == "crash":
        os._exit(3)
    if act == "hang":
        Path("started").touch()
        time.sleep(600)
    if act == "flood":
        return bytes(401 << 20)
    if act == "quote":
        context.abort(grpc.StatusCode.UNKNOWN, f"cannot use {inputs['password']}")
    outputs = {"raw": {"raw": "@@"}, "bytes": {"raw": BYTES}, "unknown": {"late": UNKNOWN}}.get(act, inputs)
    outputs = outputs | {"timeout": request.timeout, "mapped": os.environ.get("ODD_TOKEN")}
    reply = pb.CreateResponse(id="" if act == "no-id" else "odd-1", properties=encode(outputs))
    # No protobuf library would write a string that is not UTF-8.
    return reply.SerializeToString().replace(b"@@", b"\xff\xfe")


def diff(request, _):
    if decode(request.olds).get("key") == decode(request.news).get("key"):
        return pb.DiffResponse(changes="DIFF_NONE")
    paths = {"key.[0]": pb.PropertyDiff(kind="UPDATE_REPLACE")}
    return pb.DiffResponse(changes="DIFF_SOME", hasDetailedDiff=True, detailedDiff=paths)


def cancel(*_):
    Path("cancelled").touch()
    return b""


METHODS = {
    "Configure": (pb.ConfigureRequest, lambda *_: pb.ConfigureResponse()),
    "Check": (pb.CheckRequest, lambda request, _: pb.CheckResponse(inputs=request.news)),
    "Diff": (pb.DiffRequest, diff),
    "Create": (pb.CreateRequest, create),
    "Delete": (pb.DeleteRequest, lambda *_: b""),
    "Cancel": (pb.GetSchemaRequest, cancel),
}


def serialise(reply):
    return reply if isinstance(reply, bytes) else reply.SerializeToString()


def serve(methods):
    handlers = {
        name: grpc.unary_unary_rpc_method_handler(method, request.FromString, serialise)
        for name, (request, method) in methods.items()
    }
    service = grpc.method_handlers_generic_handler("pulumirpc.ResourceProvider", handlers)
    server = grpc.server(ThreadPoolExecutor(8), [service])
    print(server.add_insecure_port("127.0.0.1:0"), flush=True)
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    serve(METHODS)
