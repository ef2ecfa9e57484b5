"""Stands in for Pulumi's Kubernetes plugin. Each patch puts its own labels on a namespace, which is a file."""

import json
from pathlib import Path

from lab_provider.values import decode, encode
from odd_provider import METHODS, serve
from pulumi.runtime.proto import provider_pb2 as pb


def labels_of(name):
    return json.loads(Path(name).read_text()) if Path(name).exists() else {}


def whole(name):
    return encode({"metadata": {"name": name, "labels": labels_of(name)}})


def create(request, _):
    metadata = decode(request.properties)["metadata"]
    name = metadata["name"]
    if not request.preview:
        Path(name).write_text(json.dumps(labels_of(name) | metadata["labels"]))
    return pb.CreateResponse(id=name, properties=whole(name))


def read(request, _):
    return pb.ReadResponse(id=request.id, properties=whole(request.id), inputs=request.inputs)


def delete(request, _):
    own = decode(request.old_inputs)["metadata"]["labels"]
    Path(request.id).write_text(
        json.dumps({key: text for key, text in labels_of(request.id).items() if key not in own})
    )
    return b""


if __name__ == "__main__":
    own = {"Create": (pb.CreateRequest, create), "Read": (pb.ReadRequest, read), "Delete": (pb.DeleteRequest, delete)}
    serve(METHODS | own)
