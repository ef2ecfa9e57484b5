"""A provider registry that speaks OpenTofu's protocol."""

import hashlib
import json
from contextlib import contextmanager

from ..fake_provider.control import PLATFORM
from .web import serving

# Not the usual path, so that a client has to discover it.
BASE = "/api/providers/"
PLATFORMS = [PLATFORM, "freebsd_arm"]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Registry:
    def __init__(self):
        self.host = None
        self.requests = []
        self.pages = {"/.well-known/terraform.json": {"providers.v1": BASE}}

    def publish(self, source, version, archive, served=None):
        """Returns each platform's checksum. `served` is sent in place of the archive that was announced."""
        name, folder = source.split("/")[1], f"/files/{source}/{version}"
        files = {platform: f"terraform-provider-{name}_{version}_{platform}.zip" for platform in PLATFORMS}
        sums = {platform: sha256(archive if platform == PLATFORM else platform.encode()) for platform in PLATFORMS}
        self.pages[f"{folder}/{files[PLATFORM]}"] = served or archive
        self.pages[f"{folder}/SHA256SUMS"] = "".join(f"{sums[each]}  {files[each]}\n" for each in PLATFORMS).encode()
        self.pages[f"{folder}/SHA256SUMS.sig"] = b""
        platforms = {each: dict(zip(["os", "arch"], each.split("_"), strict=True)) for each in PLATFORMS}
        for platform, parts in platforms.items():
            self.pages[f"{BASE}{source}/{version}/download/{parts['os']}/{parts['arch']}"] = parts | {
                "protocols": ["6.0"],
                "filename": files[platform],
                "shasum": sums[platform],
                "download_url": f"http://{self.host}{folder}/{files[platform]}",
                "shasums_url": f"http://{self.host}{folder}/SHA256SUMS",
                "shasums_signature_url": f"http://{self.host}{folder}/SHA256SUMS.sig",
                "signing_keys": {"gpg_public_keys": []},
            }
        versions = self.pages.setdefault(f"{BASE}{source}/versions", {"versions": []})["versions"]
        entry = {"version": version, "protocols": ["6.0"], "platforms": list(platforms.values())}
        if entry not in versions:
            versions.append(entry)
        return sums

    def answer(self, _method, path, _headers, _body):
        self.requests.append(path)
        page = self.pages.get(path)
        if isinstance(page, dict):
            return 200, {"Content-Type": "application/json"}, json.dumps(page).encode()
        return (404, {}, b"") if page is None else (200, {}, page)


@contextmanager
def registry_server():
    registry = Registry()
    with serving(registry.answer) as registry.host:
        yield registry
