"""Reads both sides of every package that has a table."""

import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .schema import Provider, read_providers
from .sdk import Sdk, read_sdk

REPOSITORY = Path(__file__).resolve().parents[2]
TOFU = REPOSITORY / ".tools/bin/tofu"
MIRROR = REPOSITORY / ".tools/conda/plugins"
PACKAGES = ["aws", "random", "tls", "postgresql"]
# These have an identity table too, under names made by rule.
PACKAGES_WITHOUT_SDK = ["kubernetes", "local", "time"]


def read_sources(
    tofu: Path = TOFU, mirror: Path = MIRROR, sdks: Path | None = None, packages: list[str] = PACKAGES
) -> dict[str, tuple[Sdk, Provider]]:
    sdks = sdks or next(REPOSITORY.glob(".tools/python/lib/python*/site-packages"), None)
    if not (sdks and tofu.exists()):
        raise FileNotFoundError("OpenTofu or the SDKs are missing: run dev/provision.py")
    # Millions of syntax nodes are made and none is in a cycle, so the collector would only waste time.
    gc.disable()
    try:
        with ThreadPoolExecutor() as pool:
            providers = pool.submit(read_providers, tofu, mirror, packages)
            read = {package: read_sdk(sdks, package) for package in packages}
            return {package: (read[package], providers.result()[package]) for package in packages}
    finally:
        gc.enable()
