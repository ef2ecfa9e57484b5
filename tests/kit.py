"""The conformance kit's runner and cases, for tests that play them under pytest."""

import sys

from tests.cli.conftest import KIT, REPOSITORY

sys.path.append(str(KIT / "provider"))

from tests.conformance.runner.case import Case  # noqa: E402
from tests.conformance.runner.play import play_case  # noqa: E402
from tests.conformance.runner.sandbox import SECRET_MARKER, Sandbox  # noqa: E402

__all__ = ["CASES", "SECRET_MARKER", "Case", "Sandbox", "play_case"]
CASES = sorted(
    path.parent for folder in (KIT / "cases", REPOSITORY / "tests/recorded") for path in folder.glob("*/steps.yaml")
)
