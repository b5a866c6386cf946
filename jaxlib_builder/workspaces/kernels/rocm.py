"""The ROCm headers and AMD targets of a kernel workspace. The compiler is a locked one."""

import re
from pathlib import Path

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

_OLDEST = "5.2"  # Debian 12's.
_HEADERS = ("include/hip/hip_runtime_api.h", "include/hip/hip_version.h")
_MATH_HEADERS = ("include/hipblas/hipblas.h", "include/hipsolver/hipsolver.h")
_INSTALL = (
    "Install HIP's headers (Debian and Ubuntu: `apt-get install libamdhip64-dev`; Fedora: "
    "`dnf install rocm-hip-devel`) or AMD's ROCm, or name an installation with --rocm_path."
)


def set_up_rocm(setup: Setup, settings: Settings, host: Host) -> RocmChoice:
    """Chooses ROCm and the targets. A bad value becomes a problem, and planning goes on."""
    asked = settings.rocm_amdgpu_targets
    targets: tuple[str, ...] = ()
    version = root = None
    with setup.collecting_problems():
        # Sorted, so that two spellings of one list share their cache entries.
        targets = tuple(
            sorted(rocm.parse_targets(rocm.DEFAULT_TARGETS if asked is None else asked))
        )
    with setup.collecting_problems():
        version, root = _installation(setup, settings, host)
    setup.use(find_lock("hip"))
    setup.variables["TF_ROCM_AMDGPU_TARGETS"] = ",".join(targets)
    setup.configure("rocm")
    return RocmChoice(version, targets, root)


def _installation(setup: Setup, settings: Settings, host: Host) -> tuple[str, Path]:
    wanted = _parse_version(settings.rocm_version)
    root = _find(settings, host, wanted)
    version = _version_of(root)
    if not _fits(version, wanted):
        raise RefusedError(
            f"--rocm_version={settings.rocm_version} was asked for, but {root} holds ROCm "
            f"{version}, and a wheel runs only on the major version of its headers.",
            "Leave --rocm_version out, or name another installation with --rocm_path.",
        )
    if version_numbers(version) < version_numbers(_OLDEST):
        raise RefusedError(
            f"{root} holds ROCm {version}, and these rules need {_OLDEST} or later.", _INSTALL
        )
    if missing := _lacking(root, _MATH_HEADERS):
        setup.warn(
            f"The ROCm wheel is built without hipBLAS and hipSOLVER: {root} lacks {missing}.",
            "For them, install libhipblas-dev and libhipsolver-dev, or AMD's hipblas-dev and "
            "hipsolver-dev.",
        )
    setup.use_local("ROCM_PATH", root)
    return version, root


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


def _find(settings: Settings, host: Host, wanted: list[str]) -> Path:
    if named := settings.rocm_path or host.environment.get("ROCM_PATH"):
        root = Path(named).absolute()
        if missing := _lacking(root, _HEADERS):
            source = "--rocm_path" if settings.rocm_path else "ROCM_PATH"
            raise RefusedError(f"{source} names {root}, which lacks {missing}.", _INSTALL)
        return root
    default, system = USUAL_PLACES
    side_by_side = sorted(default.parent.glob("rocm-*"), reverse=True) if wanted else []
    found = [root for root in (default, *side_by_side, system) if not _lacking(root, _HEADERS)]
    if not found:
        raise RefusedError(
            f"jax-rocm-plugin needs ROCm's HIP headers. ROCM_PATH is not set, and neither "
            f"{default} nor {system} has {_HEADERS[0]}.",
            _INSTALL,
        )
    return next((root for root in found if _fits(_version_of(root), wanted)), found[0])


def _lacking(root: Path, files: tuple[str, ...]) -> str:
    return " and ".join(name for name in files if not (root / name).is_file())


def _version_of(root: Path) -> str:
    header = root / _HEADERS[1]
    text = header.read_text(errors="replace")
    parts = dict(re.findall(r"#define\s+HIP_VERSION_(MAJOR|MINOR)\s+([0-9]+)", text))
    if len(parts) < 2:
        raise RefusedError(f"{header} does not say which version it is.", _INSTALL)
    return f"{parts['MAJOR']}.{parts['MINOR']}"
