"""Installs the pinned tools that the tests and linters need into .tools/.

It needs only Python 3.10 or later. The conda-forge packages are installed with py-rattler, from PyPI.
"""

import asyncio
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

DEV = Path(__file__).resolve().parent
TOOLS = DEV.parent / ".tools"
RATTLER = "py-rattler==0.30.0"
CONDA_PACKAGES = ["python=3.11", "pulumi-core=3.125.0", "pulumi-sdk-python=3.125.0", "shellcheck=0.10"]


def make_environment(python: Path, folder: Path, *requirements: str) -> None:
    subprocess.run([python, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements], check=True)


async def install_conda_packages() -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], CONDA_PACKAGES, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=TOOLS / "conda", show_progress=False)


def link_programs() -> None:
    """The conda environment has a python3 of its own, so only chosen programs go where PATH can have them."""
    (TOOLS / "bin").mkdir()
    for program in [*(TOOLS / "conda/bin").glob("pulumi*"), TOOLS / "conda/bin/shellcheck"]:
        (TOOLS / "bin" / program.name).symlink_to(program)


def main() -> None:
    if sys.argv[1:] == ["conda"]:
        asyncio.run(install_conda_packages())
        return
    # Environments cannot be moved, so their place is part of what they were made from.
    recipe = Path(__file__).read_bytes() + (DEV / "requirements.txt").read_bytes() + bytes(TOOLS)
    stamp = TOOLS / f"ready-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"installing tools into {TOOLS}", flush=True)
    shutil.rmtree(TOOLS, ignore_errors=True)
    make_environment(Path(sys.executable), TOOLS / "rattler", RATTLER)
    subprocess.run([TOOLS / "rattler/bin/python", __file__, "conda"], check=True)
    make_environment(TOOLS / "conda/bin/python3", TOOLS / "python", "-r", str(DEV / "requirements.txt"))
    link_programs()
    stamp.touch()


if __name__ == "__main__":
    main()
