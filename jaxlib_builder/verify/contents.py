"""The summary of a wheel that `inspect` shows."""

import collections
from collections.abc import Iterator
from typing import NamedTuple, Self

from jaxlib_builder.binaries.manylinux import outside_libraries, vendor_libraries
from jaxlib_builder.verify.checks.platform_tag import true_platform
from jaxlib_builder.verify.facts import MemberFacts, WheelFacts
from jaxlib_builder.verify.report import wheel_as_json


class Library(NamedTuple):
    """A library that the wheel needs. `source` is `wheel`, `system`, `vendor` or `unknown`."""

    name: str
    source: str
    needed_by: list[str]


class Architecture(NamedTuple):
    """A GPU architecture that the wheel has code for. `kind` is `SASS`, `PTX` or `HIP`."""

    name: str
    kind: str
    fatbins: int
    members: list[str]


class Contents(NamedTuple):
    wheel: WheelFacts
    unpacked_size: int
    true_platform: str
    largest: list[tuple[str, MemberFacts]]
    libraries: list[Library]
    architectures: list[Architecture]

    @classmethod
    def of(cls, wheel: WheelFacts, largest: int) -> Self:
        return cls(
            wheel,
            sum(member.size for member in wheel.members.values()),
            true_platform(wheel) if wheel.binaries else "",
            sorted(wheel.members.items(), key=lambda item: -item[1].size)[:largest],
            _libraries(wheel),
            list(_architectures(wheel)),
        )

    def as_json(self) -> dict[str, object]:
        return wheel_as_json(self.wheel) | {
            "size": self.wheel.size,
            "unpacked_size": self.unpacked_size,
            "members": len(self.wheel.members),
            "requires": list(map(str, self.wheel.requirements)),
            "largest": [
                {"member": name, "size": member.size, "packed_size": member.packed_size}
                for name, member in self.largest
            ],
            "libraries": [library._asdict() for library in self.libraries],
            "architectures": [architecture._asdict() for architecture in self.architectures],
            "build": self.wheel.build_record,
        }


def _libraries(wheel: WheelFacts) -> list[Library]:
    users = collections.defaultdict(list)
    outside: set[str] = set()
    from_vendors: set[str] = set()
    for member, binary in wheel.binaries.items():
        outside.update(outside_libraries(binary.elf))
        from_vendors.update(vendor_libraries(binary.elf.needed))
        for name in binary.elf.needed:
            users[name].append(member)

    def source(name: str) -> str:
        if name in wheel.bundled_libraries:
            return "wheel"
        if name not in outside:
            return "system"
        return "vendor" if name in from_vendors else "unknown"

    return [Library(name, source(name), members) for name, members in sorted(users.items())]


def _architectures(wheel: WheelFacts) -> Iterator[Architecture]:
    for field, kind in {"sass": "SASS", "ptx": "PTX", "gfx": "HIP"}.items():
        for name in getattr(wheel.gpu_code, field):
            counts = {
                member: sum(n for code, n in binary.fatbins.items() if name in getattr(code, field))
                for member, binary in wheel.binaries.items()
            }
            yield Architecture(name, kind, sum(counts.values()), [m for m in counts if counts[m]])
