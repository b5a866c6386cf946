"""Finds the modules that can be compiled without XLA: those that need only what we supply."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.targets.accelerator import CUDA
from jaxlib_builder.workspaces.jax.build_files import (
    BuildGraph,
    Load,
    Reach,
    keyword,
    package_of,
    path_of,
)

SOURCES = "jaxlib"
# The Bazel package that holds each wheel's kernel modules.
PACKAGES = {JAXLIB: "jaxlib/cpu", CUDA.plugin: "jaxlib/cuda"}
# The labels of //libs behind the CUDA targets below.
CUDA_LIBRARIES = ("cublas", "cuda_driver", "cudnn", "cufft", "cupti", "cusolver", "cusparse")

_OURS = "@jaxlib_builder//toolchains/jax:"
# Our target for each label of another repository. The first pattern that fits counts.
_SUPPLIES = {
    "@com_google_absl//absl/*": _OURS + "abseil",
    "@eigen_archive//:eigen3": _OURS + "eigen",
    "@local_config_cuda//cuda:cuda_headers": _OURS + "toolkit",
    "@local_config_cuda//cuda:cudnn_header": _OURS + "cudnn",
    "@nanobind//:nanobind": "@jaxlib_builder//libs:nanobind",
    "@tsl//tsl/platform:platform": _OURS + "platform",
    "@xla//third_party/python_runtime:headers": "@jaxlib_builder//libs:python",
    "@xla//xla/ffi/api:*": "@jaxlib_builder//libs:xla_ffi",
    "@xla//xla/python:safe_static_init": _OURS + "safe_static_init",
    "@xla//xla/tsl/cuda:cudnn": _OURS + "cudnn",
    "@xla//xla/tsl/cuda:cupti": _OURS + "cupti",
    "@xla//xla/tsl/cuda:cu*": _OURS + "toolkit",
    "@xla//xla/tsl/python/lib/core:numpy": _OURS + "numpy",
}
_MODULE = "nanobind_extension"
# Those that toolchains/jax/macros.bzl defines.
_MACROS = ("cc_library", "cuda_library", "if_cuda_is_configured", "if_oss", _MODULE)


@dataclass(frozen=True)
class Modules:
    """The labels of a wheel's modules that are compiled here, and what they are made from."""

    labels: tuple[str, ...]
    reach: Reach
    # For each module that is left to the base, something that it needs and we lack.
    lacking: dict[str, str]

    @classmethod
    def of(cls, graph: BuildGraph, selector: str) -> Self:
        targets = graph.package(PACKAGES[selector]).targets.values()
        modules = (t for t in targets if t.kind == _MODULE and not keyword(t.call, "testonly"))
        needs = {module.label: _unmet(graph, module.label) for module in modules}
        labels = tuple(label for label, unmet in needs.items() if not unmet)
        lacking = {label: min(unmet) for label, unmet in needs.items() if unmet}
        return cls(labels, graph.reach(labels, _is_in_sources), lacking)

    def reasons_for(self, graph: BuildGraph, paths: Collection[str]) -> Iterator[str]:
        """Yields why a module is not compiled, for each that one of the paths belongs to."""
        for label, lacked in self.lacking.items():
            reach = graph.reach([label], _is_in_sources)
            files = (graph.build_file(name).relative_to(graph.root) for name in reach.packages)
            if any(map(reach.has_file, paths)) or any(str(each) in paths for each in files):
                yield f"{label} is reused because it needs {lacked}."


def supply_for(label: str) -> str | None:
    return next((ours for theirs, ours in _SUPPLIES.items() if fnmatchcase(label, theirs)), None)


def needs_a_stand_in(graph: BuildGraph, bzl: str, loaded_by: tuple[str, ...] = ()) -> bool:
    """Says whether a .bzl file is outside the kernels' sources, or loads one that is."""
    if not _is_in_sources(bzl):
        return True
    loads = graph.read(path_of(bzl), package_of(bzl)).loads.values()
    others = {load.label for load in loads} - {bzl, *loaded_by}
    return any(needs_a_stand_in(graph, label, (*loaded_by, bzl)) for label in others)


def _unmet(graph: BuildGraph, module: str) -> set[str]:
    reach = graph.reach([module], _is_in_sources)
    loads = {load for target in reach.targets.values() for load in target.loaded}
    unknown = (load.symbol for load in loads if not _is_available(graph, load))
    return {*unknown, *(label for label in reach.beyond if not supply_for(label))}


def _is_available(graph: BuildGraph, load: Load) -> bool:
    return load.symbol in _MACROS or not needs_a_stand_in(graph, load.label)


def _is_in_sources(label: str) -> bool:
    return label.startswith((f"//{SOURCES}/", f"//{SOURCES}:"))
