"""Generates the tables of names and of identity from the published SDKs and the providers' schemas."""

import argparse
import sys
from pathlib import Path

from .generate import generate, generate_identity
from .schema import read_providers
from .sources import MIRROR, PACKAGES_WITHOUT_SDK, TOFU, read_sources


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m dev.names", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a table would change")
    parser.add_argument("--tofu", type=Path, default=TOFU, help="the OpenTofu program")
    parser.add_argument("--mirror", type=Path, default=MIRROR, help="the providers, in Terraform's mirror layout")
    parser.add_argument("--sdks", type=Path, help="the folder that holds pulumi_aws and the other SDKs")
    options = parser.parse_args()
    try:
        sources = read_sources(options.tofu, options.mirror, options.sdks)
        others = read_providers(options.tofu, options.mirror, PACKAGES_WITHOUT_SDK)
        problems = generate(sources, options.check) + generate_identity(sources, others, options.check)
    except FileNotFoundError as error:
        problems = [str(error)]
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
