"""Follows #include lines through a project, to find what its sources need and who supplies it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from jaxlib_builder.scaffold.adoption.layout import Layout
from jaxlib_builder.scaffold.adoption.source import Include, Source
from jaxlib_builder.scaffold.adoption.starlark import fits_a_label

# The headers of the libraries that this tool supplies, by their names in @jaxlib_builder//libs.
_FOR_THE_HOST = {
    "xla_ffi": r"xla/ffi/api/.+",
    "nanobind": r"nanobind/.+",
    "pybind11": r"pybind11/.+",
    "python": r"Python\.h|structmember\.h",
    "openmp": r"omp\.h",
}
_FOR_THE_GPU = {
    "cuda_driver": r"cuda\.h",
    "gpu_runtime": r"cuda_\w+\.h|(cuComplex|cooperative_groups|driver_types|vector_types|mma)\.h"
    r"|(device_launch_parameters|math_constants)\.h|(cooperative_groups|cub|cuda|thrust)/.+",
    "cublas": r"cublas\w*\.h",
    "cudnn": r"cudnn\w*\.h",
    "cufft": r"cufft\w*\.h",
    "cupti": r"cupti\w*\.h",
    "curand": r"curand\w*\.h",
    "cusolver": r"cusolver\w*\.h",
    "cusparse": r"cusparse\w*\.h",
    "nvrtc": r"nvrtc\.h",
    "nvtx": r"nvtx3/.+|nvToolsExt\w*\.h",
}
_SUPPLIED = _FOR_THE_HOST | _FOR_THE_GPU

# The headers of well-known libraries, by their names on conda-forge.
_ON_CONDA_FORGE = {
    "eigen": r"(eigen3/)?(unsupported/)?Eigen/.+",
    "fftw": r"fftw3\.h",
    "fmt": r"fmt/.+",
    "gsl": r"gsl/gsl_\w+\.h",
    "libboost-headers": r"boost/.+",
    "nlohmann_json": r"nlohmann/.+",
    "openblas": r"cblas\.h|lapacke?\.h",
    "suitesparse": r"(suitesparse/)?(amd|btf|cholmod|colamd|klu|umfpack|SuiteSparse_config)\.h",
    "tbb-devel": r"(oneapi/)?tbb(/.+|\.h)",
    "xsimd": r"xsimd/.+",
    "yaml-cpp": r"yaml-cpp/.+",
    "zlib": r"zlib\.h",
}

_OF_THE_SYSTEM = re.compile(
    r"[a-z_]+|(arpa|bits|experimental|ext|linux|netinet|sys)/.+|\w*intrin\.h|std\w+\.h|("
    r"alloca|assert|complex|cpuid|ctype|cxxabi|dirent|dlfcn|endian|errno|execinfo|fcntl|fenv|float"
    r"|inttypes|iso646|limits|locale|malloc|math|memory|pthread|sched|semaphore|setjmp|signal"
    r"|strings?|tgmath|threads|time|uchar|unistd|wchar|wctype)\.h"
)


@dataclass
class Needs:
    """All that some sources include, directly or through other headers.

    `headers` maps each of the project's own to the include folders that it is found through.
    `supplied` are names in @jaxlib_builder//libs, and `packages` names on conda-forge.
    `unknown` and `optional` map a header that neither gives to a file that includes it; an
    optional one is behind an #if.
    """

    headers: dict[str, set[str]] = field(default_factory=dict)
    supplied: set[str] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)
    unknown: dict[str, str] = field(default_factory=dict)
    optional: dict[str, str] = field(default_factory=dict)
    has_device_code: bool = False

    @property
    def is_for_gpu(self) -> bool:
        return self.has_device_code or bool(self.supplied & _FOR_THE_GPU.keys())


class Code:
    """A project's C, C++ and CUDA files, each read when it is first asked for."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.files = list(filter(fits_a_label, layout.files))
        self._sources: dict[str, Source] = {}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in self.files:
            self._by_name[posixpath.basename(file)].append(file)

    def __getitem__(self, file: str) -> Source:
        if file not in self._sources:
            self._sources[file] = Source(file, self.layout.text_of(file))
        return self._sources[file]

    def needs_of(self, sources: Iterable[str]) -> Needs:
        needs, pending = Needs(), [(file, True) for file in sorted(sources)]
        needs.has_device_code = any(file.endswith(".cu") for file, _ in pending)
        seen = set(pending)
        while pending:
            file, is_reached = pending.pop()
            is_own = not self.layout.vendored_root(file)
            if is_own and self[file].uses_openmp:
                needs.supplied.add("openmp")
            for include in self[file].includes:
                is_certain = is_reached and include.is_certain
                if found := self.find(include, file):
                    header, folders = found
                    needs.headers.setdefault(header, set()).update(folders)
                    if (header, is_certain) not in seen:
                        seen.add((header, is_certain))
                        pending.append((header, is_certain))
                elif is_certain or is_own:
                    _note_outside(needs, include.name, file, is_certain)
        return needs

    def find(self, include: Include, includer: str) -> tuple[str, list[str]] | None:
        """Returns the project's file that an #include means, and any include folder it needs."""
        name = posixpath.normpath(include.name)
        namesakes = self._by_name.get(posixpath.basename(name), [])
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), name))
        # Our nanobind, pybind11 and FFI headers take the place of a project's copies.
        if _first_match(_SUPPLIED, name) and "/" in name:
            return None
        if include.is_quoted and (beside in namesakes or name in namesakes):
            return beside if beside in namesakes else name, []
        files = [file for file in namesakes if f"/{file}".endswith(f"/{name}")]
        if not files or _first_match(_SUPPLIED, name) or _OF_THE_SYSTEM.fullmatch(name):
            return None

        def distance(file: str) -> tuple[bool, int, int]:
            shared = posixpath.commonpath([file, includer])
            return self.layout.is_auxiliary(file), -len(shared), len(file)

        nearest = min(files, key=distance)
        return nearest, [nearest.removesuffix(name).rstrip("/") or "."]


def _note_outside(needs: Needs, header: str, includer: str, is_certain: bool) -> None:
    supplier, package = _first_match(_SUPPLIED, header), _first_match(_ON_CONDA_FORGE, header)
    # A header that CPU and GPU code share has its CUDA behind an #if.
    if supplier and (is_certain or needs.has_device_code or supplier not in _FOR_THE_GPU):
        needs.supplied.add(supplier)
    elif package and is_certain:
        needs.packages.add(package)
    elif not _OF_THE_SYSTEM.fullmatch(header):
        (needs.unknown if is_certain else needs.optional).setdefault(header, includer)


def _first_match(patterns: dict[str, str], header: str) -> str | None:
    return next((name for name, each in patterns.items() if re.fullmatch(each, header)), None)
