"""The ROCm headers and AMD targets of a kernel workspace. The compiler is a locked one."""

import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.plan import RocmChoice
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import rocm
from jaxlib_builder.workspaces.kernels.setup import Setup

# AMD's installer, then the system's HIP package.
USUAL_PLACES = (Path("/opt/rocm"), Path("/usr"))

# The folders of AMD's Python packages. The first is whole, once `rocm-sdk init` has unpacked it.
_PYTHON_DEVEL, _PYTHON_CORE = "_rocm_sdk_devel", "_rocm_sdk_core"
# As in toolchains/rocm/repository.bzl.
_VERSION_FILES = (".info/version", "core/.info/version")
_OLDEST = "5.2"  # Debian 12's.
_HEADERS = ("include/hip/hip_runtime_api.h", "include/hip/hip_version.h")
_MATH_HEADERS = ("include/hipblas/hipblas.h", "include/hipsolver/hipsolver.h")
_INSTALL = (
    "Install HIP's headers (Debian and Ubuntu: `apt-get install libamdhip64-dev`; Fedora: "
    "`dnf install rocm-hip-devel`) or AMD's ROCm, or name an installation with --rocm_path."
)


class _Installation(NamedTuple):
    """A ROCm folder. ROCm's version names the wheel, and HIP's names the runtime library."""

    root: Path
    version: str
    hip_version: str


def set_up_rocm(setup: Setup, settings: Settings, host: Host) -> RocmChoice:
    """Chooses ROCm and the targets. A bad value becomes a problem, and planning goes on."""
    found = None
    targets: tuple[str, ...] = ()
    with setup.collecting_problems():
        found = _installation(setup, settings, host)
    with setup.collecting_problems():
        # Sorted, so that two spellings of one list share their cache entries.
        targets = tuple(sorted(_targets(settings.rocm_amdgpu_targets, found)))
    setup.use(find_lock("hip-clang"))
    setup.use(find_lock("rocm-device-libs"))
    setup.variables["TF_ROCM_AMDGPU_TARGETS"] = ",".join(targets)
    setup.configure("rocm")
    return RocmChoice(found.version, targets, found.root) if found else RocmChoice(None, targets)


def hip_clang_major() -> int:
    """Returns the major version of the clang that compiles HIP, whatever --clang_path names."""
    return version_numbers(find_lock("hip-clang").version)[0]


def _targets(asked: str | None, found: _Installation | None) -> tuple[str, ...]:
    if asked is None:
        return rocm.default_targets(version_numbers(found.hip_version)[0]) if found else ()
    targets = rocm.parse_targets(asked)
    generic = ", ".join(target for target in targets if "-generic" in target)
    if generic and found and _is_older(found.hip_version, rocm.FIRST_HIP_FOR_GENERIC):
        raise RefusedError(
            f"{found.root} holds HIP {found.hip_version}, which cannot load code for {generic}.",
            f"Name each GPU in --rocm_amdgpu_targets, or use ROCm {rocm.FIRST_HIP_FOR_GENERIC} "
            "or later.",
        )
    return targets


def _installation(setup: Setup, settings: Settings, host: Host) -> _Installation:
    wanted = _parse_version(settings.rocm_version)
    root, version, hip_version = found = _find(settings, host, wanted)
    if not _fits(version, wanted):
        raise RefusedError(
            f"--rocm_version={settings.rocm_version} was asked for, but {root} holds ROCm "
            f"{version}, and a wheel is named for the major version of its headers.",
            "Leave --rocm_version out, or name another installation with --rocm_path.",
        )
    if _is_older(hip_version, _OLDEST):
        raise RefusedError(
            f"{root} holds ROCm {version}, and these rules need {_OLDEST} or later.", _INSTALL
        )
    if missing := _lacking(root, _MATH_HEADERS):
        setup.warn(
            f"The ROCm wheel is built without hipBLAS and hipSOLVER: {root} lacks {missing}.",
            "For them, install AMD's Python package rocm[devel] and run `rocm-sdk init`."
            if root.name.startswith(_PYTHON_CORE)
            else "For them, install libhipblas-dev and libhipsolver-dev, or AMD's hipblas-dev and "
            "hipsolver-dev.",
        )
    setup.use_local("ROCM_PATH", root)
    return found


def _is_older(version: str, other: str) -> bool:
    return version_numbers(version) < version_numbers(other)


def _parse_version(text: str | None) -> list[str]:
    """Returns the major and any minor version. JAX also writes 6.0 as 60, meaning any ROCm 6."""
    if text is None:
        return []
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,3}){0,2}", text):
        raise RefusedError(
            f"--rocm_version={text!r} is not a ROCm version.", "Write it as in 6 or 6.4."
        )
    return [text[0]] if re.fullmatch("[5-9][0-9]", text) else text.split(".")[:2]


def _fits(version: str, wanted: list[str]) -> bool:
    return version.split(".")[: len(wanted)] == wanted


def _find(settings: Settings, host: Host, wanted: list[str]) -> _Installation:
    if named := settings.rocm_path or host.environment.get("ROCM_PATH"):
        root = Path(named).absolute()
        if missing := _lacking(root, _HEADERS):
            source = "--rocm_path" if settings.rocm_path else "ROCM_PATH"
            raise RefusedError(f"{source} names {root}, which lacks {missing}.", _INSTALL)
        return _read(root)
    default, system = USUAL_PLACES
    roots = [
        *_in_python_packages(host, _PYTHON_DEVEL),
        default,
        *_newest_first(default.parent.glob("rocm-*") if wanted else ()),
        *_in_python_packages(host, _PYTHON_CORE),
        system,
    ]
    found = [root for root in roots if not _lacking(root, _HEADERS)]
    if not found:
        raise RefusedError(
            f"jax-rocm-plugin needs ROCm's HIP headers. ROCM_PATH is not set, AMD's Python "
            f"packages are not installed, and neither {default} nor {system} has {_HEADERS[0]}.",
            _INSTALL,
        )
    fitting = (each for each in map(_read, found) if _fits(each.version, wanted))
    return next(fitting, None) or _read(found[0])


def _in_python_packages(host: Host, folder: str) -> list[Path]:
    """Looks in the environment whose `rocm-sdk` command is on PATH, then in the tool's own."""
    command = shutil.which("rocm-sdk", path=host.environment.get("PATH", ""))
    prefixes = [Path(command).resolve().parent.parent] if command else []
    pattern = f"lib*/python3*/*-packages/{folder}"
    return [root for each in (*prefixes, Path(sys.prefix)) for root in sorted(each.glob(pattern))]


def _newest_first(roots: Iterable[Path]) -> list[Path]:
    return sorted(roots, key=lambda root: [*map(int, re.findall("[0-9]+", root.name))])[::-1]


def _lacking(root: Path, files: tuple[str, ...]) -> str:
    return " and ".join(name for name in files if not (root / name).is_file())


def _read(root: Path) -> _Installation:
    """Reads both versions. Where ROCm's is not stated, as on Debian, it is taken to be HIP's."""
    hip_version = _hip_version(root)
    for file in (root / name for name in _VERSION_FILES):
        text = file.read_text(errors="replace").strip() if file.is_file() else ""
        if stated := re.match(r"[0-9]+\.[0-9]+(?=\.|$)", text):
            return _Installation(root, stated[0], hip_version)
    return _Installation(root, hip_version, hip_version)


def _hip_version(root: Path) -> str:
    header = root / _HEADERS[1]
    text = header.read_text(errors="replace")
    parts = dict(re.findall(r"#define\s+HIP_VERSION_(MAJOR|MINOR)\s+([0-9]+)", text))
    if len(parts) < 2:
        raise RefusedError(f"{header} does not say which version it is.", _INSTALL)
    return f"{parts['MAJOR']}.{parts['MINOR']}"
