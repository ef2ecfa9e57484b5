"""The lab provider, as a folder of source."""

from lab_provider.server import serve

serve()
