"""CycloneDX bills of materials. They hold no time or path, so the same build gives the same bytes.

The wheel rule runs this, with nothing but the standard library.
"""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from jaxlib_builder import __version__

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


def wheel_sbom(name: str, version: str, linked: Mapping[str, str], needed: Iterable[str]) -> bytes:
    """`linked` has the version of all that is compiled in; `needed` is the binary's DT_NEEDED."""
    subject = distribution(name, version)
    parts = [*(_compiled_in(*item) for item in linked.items()), *map(shared_library, needed)]
    return bill_of_materials(subject, [(subject, parts)])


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
    """`graph` pairs each component that is made of others with those others."""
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


def _compiled_in(name: str, version: str) -> Component:
    description, license, purl = _KNOWN.get(name, ("Compiled in", None, None))
    licensed = {"licenses": [{"expression": license}]} if license else {}
    return {**library(name, version, description, purl), **licensed}
