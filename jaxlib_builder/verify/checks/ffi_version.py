"""Checks that a wheel admits no jaxlib whose FFI is older than the wheel's headers.

Such a jaxlib takes the handlers without complaint, and then its whole backend fails to start.
"""

from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.verify.matching import (
    JAX_PLUGIN,
    depends_on,
    fit_together,
    requirements_on,
)

# The first jaxlib with each version of the FFI's API.
_FFI_SINCE = {
    "0.1": "0.4.33",
    "0.2": "0.8.1",
    "0.3": "0.9.1",
    "0.4": "0.11.1",
    "0.5": "0.12.0",
    "0.6": "0.12.2",
}
_NEWEST_KNOWN_JAXLIB = Version("0.12.2")


def ffi_version_of(wheel: WheelFacts) -> str | None:
    """Returns the newest FFI version in the wheel, "unknown", or None if it shows no handlers."""
    if shown := _shown_versions(wheel):
        return str(max(shown))
    if (headers := _recorded_headers(wheel)) and headers <= _NEWEST_KNOWN_JAXLIB:
        return _ffi_of(headers)[0]
    return "unknown" if headers or any(b.ffi_version for b in wheel.binaries.values()) else None


def check_ffi_version(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    if not (headers := _recorded_headers(wheel)):
        yield from _check_handlers(wheel, others)
        return
    # A plugin leaves the requirement to its project's own wheel.
    bases = [
        o for o in others if o.build_record and depends_on(wheel, o) and fit_together(wheel, o)
    ]
    floors = [floor for each in (wheel, *bases) if (floor := _oldest_admitted(each))]
    if not floors and not bases and _is_plugin(wheel):
        return
    api, since = _ffi_of(headers)
    member, oldest = f"{wheel.dist_info}/METADATA", max(floors, default=None)
    admits = f"admits jaxlib {oldest}" if oldest else "admits any jaxlib"
    built = f"was built with the headers of jaxlib {headers}"
    if not oldest or oldest < since:
        message = f"{admits}, but {built} (FFI {api}), which need {since} or later"
        advice = f"Require jaxlib>={since}, or build with the headers of the oldest jaxlib."
        yield Defect("ffi-version", member, message, advice)
    elif oldest < headers and headers > _NEWEST_KNOWN_JAXLIB:
        message = f"{admits}, but {built}, whose FFI may be newer"
        yield Defect("ffi-version", member, message, f"Require jaxlib>={headers}.", "warning")


def _check_handlers(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    """Judges a wheel without a build record by the FFI versions that its binaries show."""
    if _is_jaxs_own(wheel) or not (shown := _shown_versions(wheel)):
        return
    bases = [other for other in others if depends_on(wheel, other) and fit_together(wheel, other)]
    oldest = max(filter(None, map(_oldest_admitted, (wheel, *bases))), default=None)
    api = max(shown)
    if not oldest and (str(api) == "0.1" or (_is_plugin(wheel) and not bases)):
        return
    if oldest and _accepts(oldest, api):
        return
    since = _FFI_SINCE.get(str(api))
    bound = f"jaxlib>={since}" if since else f"jaxlib>{_NEWEST_KNOWN_JAXLIB}"
    admits = f"admits jaxlib {oldest}" if oldest else "names no oldest jaxlib"
    # Otherwise another package may hold the bound, or the wheel may choose among its libraries.
    is_sure = oldest and _highest_bound(_on_jax(wheel, "")) and not _accepts(oldest, min(shown))
    yield Defect(
        "ffi-version",
        shown[api],
        f"has handlers for FFI {api}, which need {bound}, but the wheel {admits}",
        f"Require {bound}, or build with the headers of the oldest jaxlib.",
        "error" if is_sure else "warning",
    )


def _accepts(jaxlib: Version, api: Version) -> bool:
    """Says whether a jaxlib may be new enough for an FFI version."""
    since = _FFI_SINCE.get(str(api))
    return jaxlib >= Version(since) if since else jaxlib > _NEWEST_KNOWN_JAXLIB


def _shown_versions(wheel: WheelFacts) -> dict[Version, str]:
    """Returns each FFI version that the binaries show, with a member that has it."""
    found = ((_parse_version(each.ffi_version), name) for name, each in wheel.binaries.items())
    return {version: name for version, name in found if version}


def _recorded_headers(wheel: WheelFacts) -> Version | None:
    components = wheel.build_record["components"] if wheel.build_record else {}
    return _parse_version(components.get("xla_ffi"))


def _is_jaxs_own(wheel: WheelFacts) -> bool:
    return wheel.distribution == "jaxlib" or bool(JAX_PLUGIN.fullmatch(wheel.distribution))


def _ffi_of(jaxlib: Version) -> tuple[str, Version]:
    known = [(api, Version(since)) for api, since in _FFI_SINCE.items()]
    return [(known[0][0], jaxlib), *(each for each in known if each[1] <= jaxlib)][-1]


def _oldest_admitted(wheel: WheelFacts) -> Version | None:
    """Returns the oldest jaxlib that the dependencies admit or, failing a bound there, an extra."""
    if wheel.name and _is_jaxs_own(wheel):
        return Version(wheel.name.version.base_version)  # JAX's own serve one release alone.
    plain = _on_jax(wheel, extra="")
    if floor := _highest_bound(plain):
        return floor
    extras = (wheel.metadata or {}).get("provides-extra", [])
    added = [[each for each in _on_jax(wheel, extra) if each not in plain] for extra in extras]
    floors = [_highest_bound(requirements) for requirements in added if requirements]
    return None if None in floors else min(filter(None, floors), default=None)


def _on_jax(wheel: WheelFacts, extra: str) -> list[Requirement]:
    return [each for name in ("jax", "jaxlib") for each in requirements_on(wheel, name, extra)]


def _highest_bound(requirements: Sequence[Requirement]) -> Version | None:
    bounds = [
        _parse_version(bound.version.removesuffix(".*"))
        for requirement in requirements
        for bound in requirement.specifier
        if bound.operator in (">=", ">", "==", "===", "~=")
    ]
    return max((Version(bound.base_version) for bound in bounds if bound), default=None)


def _is_plugin(wheel: WheelFacts) -> bool:
    """Says whether the wheel is named for an accelerator and pins its project's own wheel."""
    base = wheel.base_distribution
    return base != wheel.distribution and any(
        bound.operator == "==" for each in requirements_on(wheel, base) for bound in each.specifier
    )


def _parse_version(text: object) -> Version | None:
    try:
        return Version(str(text))
    except ValueError:
        return None


CHECKS = Checks(order=100, ids=("ffi-version",), of_set=(check_ffi_version,))
