"""CUDA's libraries as data: what each is made of, and where NVIDIA's pip packages keep it."""

visibility(["//libs", "//toolchains/..."])

# What NVIDIA's pip packages hold in each major version of CUDA: for each library of //libs, its
# requirement and then its files below `nvidia/`. Minor versions need no entry.
_IN_PIP = {
    "12": {
        "cublas": ["nvidia-cublas-cu12>=12.1.3.1", "cublas/lib/libcublas.so.12", "cublas/lib/libcublasLt.so.12"],
        "cudnn": ["nvidia-cudnn-cu12>=9.10,<10", "cudnn/lib/libcudnn.so.9"],
        "cufft": ["nvidia-cufft-cu12>=11.0.2.54", "cufft/lib/libcufft.so.11"],
        "cupti": ["nvidia-cuda-cupti-cu12>=12.1.105", "cuda_cupti/lib/libcupti.so.12"],
        "curand": ["nvidia-curand-cu12>=10.3.2.106", "curand/lib/libcurand.so.10"],
        "cusolver": ["nvidia-cusolver-cu12>=11.4.5.107", "cusolver/lib/libcusolver.so.11", "cusolver/lib/libcusolverMg.so.11"],
        "cusparse": ["nvidia-cusparse-cu12>=12.1.0.106", "cusparse/lib/libcusparse.so.12", "nvjitlink/lib/libnvJitLink.so.12"],
        "nvrtc": ["nvidia-cuda-nvrtc-cu12>=12.1.105", "cuda_nvrtc/lib/libnvrtc.so.12", "cuda_nvrtc/lib/libnvrtc-builtins.so.12.*"],
    },
    "13": {
        "cublas": ["nvidia-cublas>=13,<14", "cu13/lib/libcublas.so.13", "cu13/lib/libcublasLt.so.13"],
        "cudnn": ["nvidia-cudnn-cu13>=9.12,<10", "cudnn/lib/libcudnn.so.9"],
        "cufft": ["nvidia-cufft>=12,<13", "cu13/lib/libcufft.so.12"],
        "cupti": ["nvidia-cuda-cupti>=13,<14", "cu13/lib/libcupti.so.13"],
        "curand": ["nvidia-curand>=10.4,<11", "cu13/lib/libcurand.so.10"],
        "cusolver": ["nvidia-cusolver>=12,<13", "cu13/lib/libcusolver.so.12", "cu13/lib/libcusolverMg.so.12"],
        "cusparse": ["nvidia-cusparse>=12.6,<13", "cu13/lib/libcusparse.so.12", "cu13/lib/libnvJitLink.so.13"],
        "nvrtc": ["nvidia-cuda-nvrtc>=13,<14", "cu13/lib/libnvrtc.so.13", "cu13/lib/libnvrtc-builtins.so.13.*"],
    },
}

MAJORS = list(_IN_PIP)

# The driver's library comes from no pip package.
_DRIVER = "libcuda.so.1"

_LOADED_BY_CUSOLVER = ["libnvJitLink", "libcublasLt", "libcublas", "libcusparse"]

def _library(headers, files = {}, failure = 0, deps = [], includes = [""], explainers = []):
    """Returns a row of LIBRARIES.

    Args:
      headers: Patterns for its headers.
      files: Its shared libraries, each with all that it loads in turn, the deepest first.
      failure: The status that its functions return when it cannot be loaded.
      deps: The libraries whose headers its own include.
      includes: The folders to search for headers, within its include folder.
      explainers: Its functions that describe a status through their second argument.

    Returns:
      A struct of the arguments.
    """
    return struct(
        headers = headers,
        files = files,
        failure = failure,
        deps = deps,
        includes = includes,
        explainers = explainers,
    )

# The libraries, by their names in //libs. jaxlib_builder/workspaces/kernels/cuda.py gives each its lock.
LIBRARIES = {
    "cublas": _library(
        headers = ["cublas*.h"],
        files = {"libcublas": ["libcublasLt"], "libcublasLt": []},
        failure = 1,  # CUBLAS_STATUS_NOT_INITIALIZED
    ),
    "cuda_driver": _library(
        headers = [],  # cuda.h is among the runtime's.
        files = {"libcuda": []},
        failure = 100,  # CUDA_ERROR_NO_DEVICE
        explainers = ["cuGetErrorName", "cuGetErrorString"],
    ),
    "cudnn": _library(
        headers = ["cudnn*.h"],
        files = {"libcudnn": ["libcublasLt"]},
        failure = 1001,  # CUDNN_STATUS_NOT_INITIALIZED
    ),
    "cufft": _library(
        headers = ["cudalibxt.h", "cufft.h", "cufft_*.h", "cufftXt.h"],
        files = {"libcufft": ["libnvJitLink"]},
        failure = 7,  # CUFFT_SETUP_FAILED
    ),
    "cupti": _library(
        headers = ["Open*/*.h", "cuda_stdint.h", "cupti*.h", "generated_*_meta.h"],
        files = {"libcupti": []},
        failure = 15,  # CUPTI_ERROR_NOT_INITIALIZED
        explainers = ["cuptiGetErrorMessage", "cuptiGetResultString"],
    ),
    "curand": _library(
        headers = ["curand*.h"],
        files = {"libcurand": []},
        failure = 203,  # CURAND_STATUS_INITIALIZATION_FAILED
    ),
    "cusolver": _library(
        headers = ["cusolver*.h"],
        files = {"libcusolver": _LOADED_BY_CUSOLVER, "libcusolverMg": _LOADED_BY_CUSOLVER},
        failure = 1,  # CUSOLVER_STATUS_NOT_INITIALIZED
        deps = ["cublas", "cusparse"],
    ),
    "cusparse": _library(
        headers = ["cusparse*.h"],
        files = {"libcusparse": ["libnvJitLink"]},
        failure = 1,  # CUSPARSE_STATUS_NOT_INITIALIZED
    ),
    "nvrtc": _library(
        headers = ["nvrtc.h"],
        files = {"libnvrtc": ["libnvrtc-builtins"]},
        failure = 11,  # NVRTC_ERROR_INTERNAL_ERROR
    ),
    # Version 3 is headers alone. It also serves sources that include version 2's <nvToolsExt.h>.
    "nvtx": _library(headers = ["nvtx3/**"], includes = ["", "/nvtx3"]),
}

def path_in_pip(file, major):
    """Returns a shared library's path from site-packages, or its soname if pip does not install it."""
    paths = ["nvidia/" + path for row in _IN_PIP[major].values() for path in row[1:]] + [_DRIVER]
    return [path for path in paths if path.rpartition("/")[2].startswith(file + ".")][0]

def pip_requirements(major):
    """Returns the requirement of each library that pip installs, by its name in //libs."""
    return {library: row[0] for library, row in _IN_PIP[major].items()}

def repository_of(library):
    return "hermetic_cuda_" + library.removeprefix("cuda_")

def distribution_of(requirement):
    return requirement.partition(">")[0]
