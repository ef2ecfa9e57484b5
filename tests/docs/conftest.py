import socket
from contextlib import ExitStack

import pytest

from tests.terraform.servers.aws import moto_server

from .reader import Reader


@pytest.fixture(scope="session")
def nowhere():
    """HOST:PORT that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(scope="session")
def moto(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture
def reader(request, tmp_path, page, nowhere):
    with ExitStack() as cleanup:
        yield Reader(tmp_path, page, nowhere, cleanup, request.getfixturevalue)
