"""The platform tag that binaries earn under auditwheel's policies."""

import functools
from collections.abc import Sequence

from auditwheel.architecture import Architecture
from auditwheel.libc import Libc
from auditwheel.policy import WheelPolicies

from jaxlib_builder.binaries.elf import Elf, is_dynamic_loader


@functools.cache
def _policies(machine: str) -> WheelPolicies:
    return WheelPolicies(libc=Libc.GLIBC, arch=Architecture(machine))


def satisfied_platforms(binaries: Sequence[Elf]) -> list[str]:
    """Every true tag for binaries of one machine, from the oldest manylinux to plain `linux`."""
    policies = _policies(binaries[0].machine)
    versions = {version for binary in binaries for version in binary.symbol_versions}
    oldest = policies.versioned_symbols_policy({"any library": versions})
    needed = {name for binary in binaries for name in binary.needed if not is_dynamic_loader(name)}
    return [
        name
        for policy in sorted(policies, reverse=True)
        if policy == policies.linux
        or (policy.priority <= oldest.priority and needed <= policy.whitelist)
        for name in (policy.name, *policy.aliases)
    ]


def oldest_platform(binaries: Sequence[Elf]) -> str:
    return satisfied_platforms(binaries)[0]
