"""Libraries that come with a GPU's driver or toolkit, and that a wheel may leave to the machine."""

import functools
import re


def _library(*names: str) -> re.Pattern[str]:
    # `auditwheel repair` adds a hash to the name of a library that it copies in.
    return re.compile(rf"lib(?:{'|'.join(names)})(?:-[0-9a-f]{{8}})*\.so(?:\.\w+)*")


NVIDIA_DRIVER = _library("cuda", "cudadebugger", "nvcuvid", "nvoptix", r"nvidia-[a-z-]+")
AMD_RUNTIME = _library("amdhip64", "hsa-runtime64", "hsakmt")
_CUDA = _library(
    r"cu(?:dart|blas(?:Lt|Mp)?|solver(?:Mg|Mp)?|sparse(?:Lt)?|fftw?|rand|pti|file|tensor|dss)",
    r"cudnn\w*|nccl|nvrtc(?:-builtins)?|nvJitLink|nvfatbin|nvvm|nvToolsExt|nvshmem\w*|nvinfer\w*",
)
_ROCM = _library(
    r"(?:hip|roc)(?:blas(?:lt)?|solver|sparse(?:lt)?|fftw?|rand)(?:_fortran)?",
    r"hiprtc(?:-builtins)?|MIOpen|rccl|hiptensor|rocshmem|hsa-amd-aqlprofile64|rocm_sysdeps_\w+",
    r"amd_comgr|amd_smi|rocm_smi64|rocm-core|roctracer64|roctx64|rocprofiler[\w-]*",
)
_ONEAPI = _library(r"mkl_\w+|sycl|ze_loader|ur_loader|ccl|imf|svml|intlc|irng|OpenCL")
# AMD's runtime needs these itself, so a machine that has ROCm has them.
_BENEATH_ROCM = _library("numa", "elf", "drm", "drm_amdgpu")


@functools.lru_cache  # It is asked once for each binary and manylinux policy.
def vendor_libraries(needed: tuple[str, ...]) -> frozenset[str]:
    """Returns those of one binary's needed libraries that a GPU driver or toolkit brings."""
    kinds = [NVIDIA_DRIVER, AMD_RUNTIME, _CUDA, _ROCM, _ONEAPI]
    if any(AMD_RUNTIME.fullmatch(name) or _ROCM.fullmatch(name) for name in needed):
        kinds.append(_BENEATH_ROCM)
    return frozenset(name for name in needed if any(kind.fullmatch(name) for kind in kinds))
