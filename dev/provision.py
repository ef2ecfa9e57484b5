"""Installs the pinned tools that the tests and linters need into .tools/.

It needs only Python 3.10 or later. The conda-forge packages are installed with py-rattler, from PyPI.
Without arguments it installs what the CI tier needs. `lint`, `peer` and `long` add the tools of dev/lint, the
benchmarks and the long tier.
Each step has a stamp of its own, and runs again only when what it is made from changes.
"""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

DEV = Path(__file__).resolve().parent
TOOLS = (DEV.parent / ".tools").resolve()
RATTLER = "py-rattler==0.30.0"
# Those that other steps wait for come first.
CONDA_ENVIRONMENTS = {
    "go": ["go-nocgo=1.26.3"],
    "node": ["nodejs=22.22.3"],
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
    "vault": ["vault=2.0.1"],
    "minio": ["minio-server=2025.01.20.14.49.07"],
    "terragrunt": ["terragrunt=1.0.6"],
    "bun": ["bun=1.3.11"],
    "workflows": ["actionlint=1.7.12", "jq=1.8.2", "curl=8", "unzip=6", "git=2"],
    "deny": ["cargo-deny=0.19.0"],
}
PYTHON_TOOLS = ["uv==0.13.15", "poetry==2.5.3"]
# What a test's project may install. pip, setuptools and wheel are what Pulumi's language host puts in a new virtualenv.
WHEELS = ["pulumi", "pip", "setuptools", "wheel"]
# It needs an older protobuf than the rest, and so has an environment and wheels of its own.
POLICY_SDK = ["pulumi_policy==1.21.0", "pulumi==3.272.0"]
# Later ones ask for a newer Go than the one above.
GO_SDK = "github.com/pulumi/pulumi/sdk/v3 v3.256.0"
# The oldest that purlin's patches are tested on.
OLDEST_PYTHON_SDK = "pulumi==3.125.0"
OLDEST_NODE_SDK = "@pulumi/pulumi@3.125.0"
NATIVE_TYPESCRIPT, TS_NODE = "typescript@7.1.2", "ts-node@10.9.2"
AZURITE = "azurite@3.37.0"
OIDC_PROVIDER = "oidc-provider@9.16.1"
PACKAGE_MANAGERS = ["pnpm@10.18.3", "yarn@1.22.22"]
DEBUGPY = "debugpy==1.8.17"
# The go.mod there pins the current Pulumi, which needs a newer Go than conda-forge has. Go fetches that as a module.
PEER = DEV.parent / "tests/upstream/peer"
PEER_VERSION, PEER_GO = "3.277.0", "go1.26.6"
PEER_PROGRAMS = ["github.com/pulumi/pulumi/pkg/v3/cmd/pulumi", "github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml"]
MOCK = DEV.parent / "tests/upstream/mock"
REAL_PLUGINS = DEV.parent / "tests/upstream/plugins"
# The SDKs of Pulumi's own suite need it.
PEER_PYTHON = [*POLICY_SDK, "parver==0.5"]
GCS_EMULATOR = "github.com/fsouza/fake-gcs-server@v1.56.1"
GO_PACKAGES = ["go/pulumi", "go/pulumi/config", "go/common/resource/plugin", "go/common/util/rpcutil"]
# The steps that run only when their group is named.
GROUPS = {
    "lint": {"deny"},
    "peer": {"peer"},
    "long": {"terragrunt", "peer", "peer-python", "plugins", "bun", "managers", "debugpy", "ts-node"},
}


@dataclass
class Step:
    """Makes the folder of .tools/ that has its name."""

    recipe: object
    make: Callable[[], None]
    needs: tuple[str, ...] = ()


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, check=True, cwd=cwd, env=os.environ | (env or {}))


def make_environment(python: Path, name: str, *requirements: str) -> None:
    run(python, "-m", "venv", TOOLS / name)
    run(TOOLS / name / "bin/python", "-m", "pip", "install", "--quiet", *requirements)


async def install_conda_packages(name: str) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], CONDA_ENVIRONMENTS[name], virtual_packages=VirtualPackage.detect())
    # Terragrunt's package asks for Terraform, and the tests run it with OpenTofu.
    records = [record for record in records if record.name.normalized != "terraform"]
    await install(records, target_prefix=TOOLS / name, show_progress=False)


def conda_step(name: str) -> Step:
    return Step(CONDA_ENVIRONMENTS[name], lambda: run(TOOLS / "rattler/bin/python", __file__, "conda", name))


def link_programs() -> None:
    """The conda environment has a python3 of its own, so only chosen programs go where PATH can have them."""
    (TOOLS / "bin").mkdir()
    for program in [*(TOOLS / "conda/bin").glob("pulumi*"), TOOLS / "conda/bin/shellcheck", TOOLS / "conda/bin/tofu"]:
        (TOOLS / "bin" / program.name).symlink_to(program)


def download_wheels() -> None:
    pins = [line for line in (DEV / "requirements.txt").read_text().split() if "[" not in line]
    (TOOLS / "wheels").mkdir()
    constraints = TOOLS / "wheels/constraints.txt"
    constraints.write_text("\n".join(pins))
    download = ["-m", "pip", "download", "--quiet", "--only-binary=:all:", "--dest", str(TOOLS / "wheels")]
    run(TOOLS / "python/bin/python", *download, "--constraint", constraints, *WHEELS)
    constraints.unlink()


def install_policy_sdk() -> None:
    wheels, python = TOOLS / "policy/wheels", TOOLS / "conda/bin/python3"
    run(TOOLS / "python/bin/python", "-m", "pip", "download", "--quiet", "--dest", wheels, *POLICY_SDK)
    make_environment(python, "policy", "--no-index", "--find-links", str(wheels), *POLICY_SDK)


def npm_install(folder: Path, *arguments: str | Path) -> None:
    flags = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts", "--loglevel=error"]
    path = {"PATH": f"{TOOLS / 'node/bin'}{os.pathsep}{os.environ['PATH']}"}
    run(TOOLS / "node/bin/npm", "install", *flags, *arguments, cwd=folder, env=path)


def install_npm_packages() -> None:
    """The cache keeps the tarballs, which the tests serve from a registry of their own."""
    (TOOLS / "npm").mkdir()
    shutil.copy(DEV / "npm/package.json", TOOLS / "npm")
    npm_install(TOOLS / "npm", "--cache", TOOLS / "npm/cache")


def npm_step(name: str, *packages: str) -> Step:
    def install() -> None:
        (TOOLS / name).mkdir()
        npm_install(TOOLS / name, "--prefix", ".", *packages)

    return Step(" ".join(packages), install, ("node",))


def link_chromium() -> None:
    """It is the system's, since neither conda-forge nor npm has a build of it."""
    program = os.environ.get("CHROMIUM", "chromium")
    if not shutil.which(program) and shutil.which("apt-get") and os.geteuid() == 0:
        run("apt-get", "update", "-qq")
        packages = ["chromium", "fonts-dejavu-core"]
        run(
            "apt-get", "install", "-qq", "--no-install-recommends", *packages, env={"DEBIAN_FRONTEND": "noninteractive"}
        )
    (TOOLS / "chromium").mkdir()
    found = shutil.which(program) or sys.exit("the tests need Chromium: install it, or put its path in CHROMIUM")
    (TOOLS / "chromium/chromium").symlink_to(found)


def go(*arguments: str, cwd: Path, **variables: str) -> None:
    env = {
        "GOMODCACHE": str(TOOLS / "go-work/modules"),
        "GOCACHE": str(TOOLS / "go-work/build"),
        # Without -modcacherw, the module cache could not be deleted.
        "GOFLAGS": "-modcacherw -buildvcs=false",
        "GOROOT": "",
        "GOTOOLCHAIN": "local",
        "CGO_ENABLED": "0",
    }
    run(TOOLS / "go/bin/go", *arguments, cwd=cwd, env=env | variables)


def fill_go_caches() -> None:
    """Leaves a tidy module that tests take go.mod and go.sum from, and the SDK compiled."""
    module, sdk = TOOLS / "go-work/module", GO_SDK.split()[0]
    module.mkdir(parents=True)
    (module / "go.mod").write_text(f"module program\n\ngo 1.25\n\nrequire {GO_SDK}\n")
    imports = "".join(f'import _ "{sdk}/{package}"\n' for package in GO_PACKAGES)
    (module / "main.go").write_text(f"package main\n{imports}func main() {{}}\n")
    go("mod", "tidy", cwd=module)
    go("build", "-o", os.devnull, cwd=module)


def build_peer() -> None:
    """The current Python host is no Go module, so that of the packaged Pulumi stands in."""
    folder, version = TOOLS / "peer", f"github.com/pulumi/pulumi/sdk/v3/go/common/version.Version={PEER_VERSION}"
    go("build", f"-ldflags=-s -w -X {version}", "-o", f"{folder}/", *PEER_PROGRAMS, ".", cwd=PEER, GOTOOLCHAIN=PEER_GO)
    go("vet", ".", cwd=PEER, GOTOOLCHAIN=PEER_GO)
    for program in (TOOLS / "conda/bin").glob("pulumi-*python*"):
        (folder / program.name).symlink_to(program)


def build_mock() -> None:
    shutil.copytree(MOCK, TOOLS / "mock")
    for name in ("go.mod", "go.sum"):
        shutil.copy(TOOLS / "go-work/module" / name, TOOLS / "mock")
    go("build", "-ldflags=-s -w", "-o", "provider", cwd=TOOLS / "mock")


def build_real_plugins() -> None:
    go("build", "-ldflags=-s -w", "-o", f"{TOOLS / 'plugins'}/", "./...", cwd=REAL_PLUGINS, GOTOOLCHAIN=PEER_GO)


def install_debugpy() -> None:
    run(TOOLS / "python/bin/python", "-m", "pip", "install", "--quiet", "--target", TOOLS / "debugpy", DEBUGPY)


def texts_in(folder: Path) -> list[str]:
    return [path.read_text() for path in sorted(folder.rglob("*")) if path.is_file()]


def steps() -> dict[str, Step]:
    requirements, python = DEV / "requirements.txt", TOOLS / "conda/bin/python3"
    return {
        "rattler": Step(RATTLER, lambda: make_environment(Path(sys.executable), "rattler", RATTLER)),
        **{name: conda_step(name) for name in CONDA_ENVIRONMENTS},
        "bin": Step(None, link_programs, ("conda",)),
        "python": Step(
            requirements.read_text(),
            lambda: make_environment(python, "python", "-r", str(requirements)),
            ("conda",),
        ),
        "npm": Step((DEV / "npm/package.json").read_text(), install_npm_packages, ("node",)),
        "pytools": Step(PYTHON_TOOLS, lambda: make_environment(python, "pytools", *PYTHON_TOOLS), ("conda",)),
        "wheels": Step(WHEELS, download_wheels, ("python",)),
        "policy": Step(POLICY_SDK, install_policy_sdk, ("python",)),
        "go-work": Step((GO_SDK, GO_PACKAGES), fill_go_caches, ("go",)),
        "old-python": Step(
            OLDEST_PYTHON_SDK, lambda: make_environment(python, "old-python", OLDEST_PYTHON_SDK), ("conda",)
        ),
        "old-npm": npm_step("old-npm", OLDEST_NODE_SDK),
        "native-typescript": npm_step("native-typescript", NATIVE_TYPESCRIPT),
        "ts-node": npm_step("ts-node", TS_NODE, "typescript@5.9.3"),
        "azurite": npm_step("azurite", AZURITE),
        "oidc": npm_step("oidc", OIDC_PROVIDER),
        "gcs": Step(GCS_EMULATOR, lambda: go("install", GCS_EMULATOR, cwd=DEV, GOBIN=str(TOOLS / "gcs")), ("go-work",)),
        "peer": Step(texts_in(PEER), build_peer, ("go-work", "conda")),
        "mock": Step(texts_in(MOCK), build_mock, ("go-work",)),
        "plugins": Step(texts_in(REAL_PLUGINS), build_real_plugins, ("go-work",)),
        "managers": npm_step("managers", *PACKAGE_MANAGERS),
        "debugpy": Step(DEBUGPY, install_debugpy, ("python",)),
        "peer-python": Step(PEER_PYTHON, lambda: make_environment(python, "peer-python", *PEER_PYTHON), ("conda",)),
        "chromium": Step(os.environ.get("CHROMIUM"), link_chromium),
    }


def digests(all_steps: dict[str, Step]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, step in all_steps.items():
        # Environments cannot be moved, so their place is part of what they were made from.
        recipe = repr((step.recipe, str(TOOLS), [found[needed] for needed in step.needs]))
        found[name] = hashlib.sha256(recipe.encode()).hexdigest()
    return found


def install(name: str, step: Step, digest: str, awaited: list[Future[None]]) -> None:
    for future in awaited:
        future.result()
    stamp = TOOLS / "stamps" / name
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"installing {TOOLS / name}", flush=True)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(TOOLS / name, ignore_errors=True)
    step.make()
    stamp.write_text(digest)


def provision(groups: list[str]) -> None:
    """Much of it is downloading, so each step starts as soon as it can. Conda's share a cache, and take turns."""
    unwanted = set().union(*GROUPS.values()).difference(*(GROUPS[group] for group in groups))
    all_steps = {name: step for name, step in steps().items() if name not in unwanted}
    futures: dict[str, Future[None]] = {}
    last_conda = "rattler"
    with ThreadPoolExecutor(len(all_steps)) as pool:
        for name, digest in digests(all_steps).items():
            needs = all_steps[name].needs
            if name in CONDA_ENVIRONMENTS:
                needs, last_conda = (last_conda,), name
            futures[name] = pool.submit(install, name, all_steps[name], digest, [futures[own] for own in needs])
    for future in futures.values():
        future.result()


def main() -> None:
    if sys.argv[1:2] == ["conda"]:
        asyncio.run(install_conda_packages(sys.argv[2]))
        # Rattler's threads can crash an interpreter that shuts down in the usual way.
        os._exit(0)
    if unknown := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"there is no group {', '.join(unknown)}: the groups are {', '.join(GROUPS)}")
    (TOOLS / "stamps").mkdir(parents=True, exist_ok=True)
    with open(TOOLS / "stamps/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        provision(sys.argv[1:])


if __name__ == "__main__":
    main()
