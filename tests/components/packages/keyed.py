"""The lab provider, in a cloud that honours only the API key of the program's current version."""

import grpc
from lab import V
from lab_provider import server


class Keyed(server.LabProvider):
    def Configure(self, request, context):
        self.key = request.args["apiKey"]
        return super().Configure(request, context)

    def Read(self, request, context):
        self.authenticate(context)
        return super().Read(request, context)

    def Delete(self, request, context):
        self.authenticate(context)
        return super().Delete(request, context)

    def authenticate(self, context):
        if self.key != f"key-{V}":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the key has expired")


server.LabProvider = Keyed
server.serve()
