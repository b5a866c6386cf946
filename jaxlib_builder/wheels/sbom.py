"""CycloneDX bills of materials. They hold no time or path, so one build gives one set of bytes."""

import json
import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from jaxlib_builder import __version__
from jaxlib_builder.wheels.dist_info import spdx_expression

Component = dict[str, Any]

# Where PEP 770 puts it, inside .dist-info.
WHEEL_SBOM = "sboms/linked.cdx.json"

# By the name of a `component` in toolchains/: what of it gets in, its licence and its package URL.
_KNOWN = {
    "cuda": ("The static CUDA runtime and device headers", None, "generic/cuda-toolkit"),
    "cuda_math": ("Headers of CUDA's math libraries, which are loaded at run time", None, None),
    "gcc_runtime": (
        "The static parts and headers of libstdc++ and libgcc",
        "GPL-3.0-or-later WITH GCC-exception-3.1",
        "generic/gcc",
    ),
    "mkl": ("Headers of oneMKL, which is loaded at run time", None, None),
    "nanobind": ("nanobind, with tsl::robin_map", "BSD-3-Clause AND MIT", "pypi/nanobind"),
    "python": ("CPython's headers", "Python-2.0", "generic/cpython"),
    "rocm": ("Headers of HIP and ROCm", None, None),
    "rocm_device_libs": ("ROCm's device libraries", "NCSA", None),
    "xla_ffi": ("XLA's FFI headers, from jaxlib", "Apache-2.0", "pypi/jaxlib"),
}
# Families of licences that put conditions on what is linked with them, or on its distribution.
_COPYLEFT = re.compile(r"GPL|\b(MPL|EPL|CDDL|EUPL|CECILL|OSL)|(General|Mozilla) Public", re.I)


@dataclass(frozen=True)
class Linked:
    """Third-party code in a wheel. A field is empty if its value is not known."""

    name: str
    version: str
    license: str
    package_url: str


def wheel_sbom(name: str, version: str, linked: Iterable[Linked], needed: Iterable[str]) -> bytes:
    """Returns a wheel's SBOM. `needed` are the shared libraries that it leaves to the machine."""
    subject = distribution(name, version)
    parts = [*map(_in_the_wheel, linked), *map(shared_library, needed)]
    return bill_of_materials(subject, [(subject, parts)])


def copyleft_in(sbom: bytes) -> dict[str, str]:
    """Returns the licence of each copyleft component in an SBOM, keyed by name and version."""
    licenses = {
        f"{component['name']} {component['version']}": each.get("expression")
        or each["license"]["name"]
        for component in json.loads(sbom)["components"]
        for each in component.get("licenses", ())
    }
    return {name: license for name, license in licenses.items() if _is_copyleft(license)}


def _is_copyleft(license: str) -> bool:
    """Says whether a licence is copyleft, with no GCC exception and no permissive alternative."""
    license = re.sub(r"\S+ WITH GCC-exception\S*", "", license)
    choices = [license] if "(" in license else license.split(" OR ")
    return all(map(_COPYLEFT.search, choices))


def distribution(name: str, version: str, file_name: str | None = None) -> Component:
    purl = f"pkg:pypi/{name.lower().replace('_', '-')}@{quote(version, safe='')}"
    if file_name:
        purl += f"?file_name={quote(file_name, safe='')}"
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def library(name: str, version: str, description: str, purl: str | None = None) -> Component:
    named = {"type": "library", "bom-ref": f"{name}@{version}", "name": name, "version": version}
    found = {"purl": f"pkg:{purl}@{quote(version, safe='')}"} if purl else {}
    return {**named, "description": description, **found}


def shared_library(soname: str) -> Component:
    description = "Linked dynamically, and not in the wheel"
    return {"type": "library", "bom-ref": soname, "name": soname, "description": description}


def bill_of_materials(
    subject: Component, graph: Sequence[tuple[Component, Sequence[Component]]]
) -> bytes:
    """Returns a CycloneDX document. `graph` pairs components with the parts that they hold."""
    components = {c["bom-ref"]: c for whole, parts in graph for c in (whole, *parts)}
    components.pop(subject["bom-ref"], None)
    tool = {"type": "application", "name": "jaxlib-builder", "version": __version__}
    content = {
        "metadata": {"component": subject, "tools": {"components": [tool]}},
        "components": [components[ref] for ref in sorted(components)],
        "dependencies": [
            {"ref": whole["bom-ref"], "dependsOn": sorted({part["bom-ref"] for part in parts})}
            for whole, parts in graph
        ],
    }
    serial = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(content))
    header = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn}
    return json.dumps({**header, "version": 1, **content}, indent=2).encode() + b"\n"


def _in_the_wheel(linked: Linked) -> Component:
    description, license, purl = _KNOWN.get(linked.name, ("Linked into the wheel", None, None))
    component = library(linked.name, linked.version, description, linked.package_url or purl)
    if license := linked.license or license:
        expression = spdx_expression(license)
        entry = {"expression": expression} if expression else {"license": {"name": license}}
        component["licenses"] = [entry]
    return component
