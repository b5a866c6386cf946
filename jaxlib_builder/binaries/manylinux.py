"""The platform tags that a binary earns under auditwheel's policies."""

import functools

from auditwheel.architecture import Architecture
from auditwheel.libc import Libc
from auditwheel.policy import Policy, WheelPolicies

from jaxlib_builder.binaries.elf import Elf, is_dynamic_loader


@functools.cache
def _policies(machine: str) -> WheelPolicies:
    return WheelPolicies(libc=Libc.GLIBC, arch=Architecture(machine))


def satisfied_platforms(binary: Elf) -> list[str]:
    """Every true tag, from the oldest manylinux to plain `linux`."""
    policies = _policies(binary.machine)
    oldest = policies.versioned_symbols_policy({"any library": set(binary.symbol_versions)})
    return [
        name
        for policy in sorted(policies, reverse=True)
        if policy == policies.linux
        or (policy.priority <= oldest.priority and not _beyond(policy, binary))
        for name in (policy.name, *policy.aliases)
    ]


def outside_libraries(binary: Elf) -> list[str]:
    """The needed libraries that even the newest manylinux does not promise."""
    return _beyond(_policies(binary.machine).lowest, binary)


def _beyond(policy: Policy, binary: Elf) -> list[str]:
    return [n for n in binary.needed if n not in policy.whitelist and not is_dynamic_loader(n)]
