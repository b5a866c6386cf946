"""Debian's packages, unpacked without changing the system."""

import shutil
import subprocess

from support import kept_input, unavailable

_SUITE = "trixie"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def debian_tree(name, *packages, suite=_SUITE):
    """What the packages, without their dependencies, put in /usr."""
    return kept_input(f"{name}-{suite}", lambda scratch: _unpack_packages(scratch, suite, packages))


def _unpack_packages(scratch, suite, packages):
    if not shutil.which("apt-get"):
        unavailable("this test gets Debian's packages through apt-get")
    for name in ("lists/partial", "cache", "none"):
        (scratch / name).mkdir(parents=True)
    sources = scratch / "sources.list"
    sources.write_text(f"deb [signed-by={_KEYRING}] {_debian_mirror()} {suite} main\n")
    private = {
        "Acquire::Languages": "none",
        "Dir::Cache": scratch / "cache",
        "Dir::Etc::SourceList": sources,
        "Dir::Etc::SourceParts": scratch / "none",
        "Dir::State::Lists": scratch / "lists",
        "Dir::State::Status": "/dev/null",
    }
    # An image's hooks act on the system's own apt folders.
    (scratch / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n")
    apt = ["apt-get", "-c", "apt.conf", *(f"-o{name}={value}" for name, value in private.items())]
    _output(*apt, "update", cwd=scratch)
    _output(*apt, "download", *packages, cwd=scratch)
    for package in scratch.glob("*.deb"):
        _output("dpkg", "--extract", package, scratch / "tree")
    return scratch / "tree" / "usr"


def _debian_mirror():
    listing = ("apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)")
    for uri in _output(*listing).split():
        if uri.rstrip("/").endswith("/debian"):
            return uri
    return unavailable("this machine's apt sources name no Debian mirror")


def _output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    if done.returncode:
        unavailable(f"{command[0]} could not get Debian's packages: {done.stderr}")
    return done.stdout
