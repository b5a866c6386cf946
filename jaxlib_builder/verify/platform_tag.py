"""Each binary runs on every platform that the wheel's name promises, and that is a manylinux."""

from collections.abc import Iterator

from jaxlib_builder.binaries.manylinux import outside_libraries, satisfied_platforms
from jaxlib_builder.verify.check import Expectations, Finding
from jaxlib_builder.verify.facts import WheelFacts


def check_platform_tag(wheel: WheelFacts, _: Expectations) -> Iterator[Finding]:
    promised = sorted({tag.platform for tag in wheel.tags})
    for member, binary in wheel.binaries.items():
        satisfied = satisfied_platforms(binary)
        if libraries := outside_libraries(binary):
            message = f"needs {', '.join(libraries)}, which no manylinux has; link it statically"
            yield Finding("platform-tag", member, message)
        elif untrue := [platform for platform in promised if platform not in satisfied]:
            message = f"does not satisfy {', '.join(untrue)}; its true tag is {satisfied[0]}"
            yield Finding("platform-tag", member, message)
