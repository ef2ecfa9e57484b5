from pulumi.runtime import settings
from pulumi.runtime.proto import resource_pb2

extension = resource_pb2.Parameterization(name="myext", version="2.0.0", value=b"Hello")
settings.get_monitor().RegisterPackage(
    resource_pb2.RegisterPackageRequest(name="extbase", version="45.0.0", extension=extension)
)
