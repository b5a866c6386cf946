"""The machine itself."""

from collections.abc import Iterator

from packaging.version import Version

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request

_OLDEST_GLIBC = "2.28"


def toolchains_run_here(request: Request) -> Iterator[Problem]:
    host = request.host
    if (host.system, host.machine) != ("Linux", "x86_64"):
        found = f"{host.system} {host.machine}"
    elif host.glibc_version is None:
        found = "no glibc"
    elif Version(host.glibc_version) < Version(_OLDEST_GLIBC):
        found = f"glibc {host.glibc_version}"
    else:
        return
    yield Problem(
        f"The toolchains need Linux x86_64 with glibc {_OLDEST_GLIBC} or later; found {found}.",
        "Build on such a machine, or in such a container.",
    )
