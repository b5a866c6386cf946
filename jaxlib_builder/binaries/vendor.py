"""Libraries that come with a GPU's driver or toolkit, and that a wheel may leave to the machine."""

import re


def _library(*names: str) -> re.Pattern[str]:
    # `auditwheel repair` adds a hash to the name of a library that it copies in.
    return re.compile(rf"lib(?:{'|'.join(names)})(?:-[0-9a-f]{{8}})*\.so(?:\.\w+)*")


NVIDIA_DRIVER = _library("cuda", "cudadebugger", "nvcuvid", "nvoptix", r"nvidia-[a-z-]+")
AMD_RUNTIME = _library("amdhip64", "hsa-runtime64", "hsakmt")
_TOOLKITS = _library(
    # NVIDIA
    r"cu(?:dart|blas(?:Lt|Mp)?|solver(?:Mg|Mp)?|sparse(?:Lt)?|fftw?|rand|pti|file|tensor|dss)",
    r"cudnn\w*|nccl|nvrtc(?:-builtins)?|nvJitLink|nvfatbin|nvvm|nvToolsExt|nvshmem\w*|nvinfer\w*",
    # AMD
    r"(?:hip|roc)(?:blas(?:lt)?|solver|sparse(?:lt)?|fftw?|rand)(?:_fortran)?",
    r"hiprtc(?:-builtins)?|MIOpen|rccl|hiptensor",
    r"amd_comgr|amd_smi|rocm_smi64|rocm-core|roctracer64|roctx64|rocprofiler[\w-]*|rocshmem",
    r"hsa-amd-aqlprofile64|drm|drm_amdgpu|rocm_sysdeps_\w+",
    # Intel
    r"mkl_\w+|sycl|ze_loader|ur_loader|ccl|imf|svml|intlc|irng|OpenCL",
)


def is_vendor_library(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in (NVIDIA_DRIVER, AMD_RUNTIME, _TOOLKITS))
