"""Each test gets a project of its own, and the servers that it names."""

import pytest

from .fake_provider.control import Fake
from .project import Project
from .servers.kubernetes import kubernetes_server
from .servers.postgres import postgres_server


@pytest.fixture
def project(tmp_path, registry):
    """Its default registry is on loopback, whether or not the test installs anything."""
    project = Project(tmp_path, registry.host)
    yield project
    project.end_survivors()


@pytest.fixture
def fake(project):
    """The fake provider, not yet installed."""
    fake = Fake(project.root / "fake cloud", project.plugins)
    yield fake
    fake.end_survivors()


@pytest.fixture(params=[5, 6], ids="protocol-{}".format)
def either(fake, request):
    """The fake provider, installed with each protocol in turn."""
    fake.install(protocol=request.param)
    return fake


@pytest.fixture
def installed(fake):
    """The fake provider, installed as version 1.0.0 with protocol 6."""
    fake.install()
    return fake


@pytest.fixture
def postgres():
    """A server of the test's own, since it manages roles and databases."""
    with postgres_server() as server:
        yield server


@pytest.fixture
def kubernetes(tmp_path_factory):
    with kubernetes_server(tmp_path_factory.mktemp("kubernetes")) as server:
        yield server
