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
CONDA_ENVIRONMENTS = {
    "conda": [
        "python=3.11",
        "pulumi-core=3.125.0",
        "pulumi-sdk-python=3.125.0",
        "shellcheck=0.10",
        "opentofu=1.11.5",
        "kubernetes-server=1.34.3",
        "etcd=3.4.16",
        # These land in conda/plugins, in Terraform's mirror layout.
        "terraform-provider-aws=6.46.0",
        "terraform-provider-kubernetes=3.1.0",
        "terraform-provider-local=2.9.0",
        "terraform-provider-postgresql=1.26.0",
        "terraform-provider-random=3.9.0",
        "terraform-provider-time=0.14.0",
        "terraform-provider-tls=4.3.0",
    ],
    # Kept apart so that tests run by root can copy it to where an ordinary user can read it.
    "postgresql": ["postgresql=18.6"],
}


def make_environment(python: Path, folder: Path, *requirements: str) -> None:
    subprocess.run([python, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements], check=True)


async def install_conda_packages() -> None:
    from rattler import VirtualPackage, install, solve

    for name, packages in CONDA_ENVIRONMENTS.items():
        records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=TOOLS / name, show_progress=False)


def link_programs() -> None:
    """The conda environment has a python3 of its own, so only chosen programs go where PATH can have them."""
    (TOOLS / "bin").mkdir()
    for program in [*(TOOLS / "conda/bin").glob("pulumi*"), TOOLS / "conda/bin/shellcheck", TOOLS / "conda/bin/tofu"]:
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
