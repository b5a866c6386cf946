"""What a JAX checkout's BUILD files get in place of the macros that would load XLA. Not for projects.

jaxlib_builder/workspaces/jax/prebuilt/supplies.py names the same macros.
"""

load("//toolchains/gpu:gpu_library.bzl", "gpu_library")
load("//toolchains/python:bindings.bzl", "python_extension")

visibility("public")

def _is_for_the_compiler(attribute):
    """Says whether an attribute matters here. Type stubs and what only tests read do not."""
    return not (attribute.startswith("pytype") or "stub" in attribute or attribute in ("data", "py_deps"))

def _nanobind_extension(name, module_name = None, **kwargs):
    module = "%s.%s" % (native.package_name().replace("/", "."), module_name or name)
    attributes = {key: value for key, value in kwargs.items() if _is_for_the_compiler(key)}
    python_extension(name = name, module = module, **(attributes | {"visibility": ["//visibility:public"]}))

def _cuda_library(name, srcs = [], **kwargs):
    headers = [src for src in srcs if src.endswith((".cuh", ".h", ".inc"))]
    gpu_library(
        name = name,
        srcs = headers,
        device_srcs = [src for src in srcs if src not in headers],
        # Abseil uses these when the host compiler is clang, and nvcc cannot parse them.
        nvcc_opts = ["-D_Nonnull=", "-D_Null_unspecified=", "-D_Nullable="],
        **kwargs
    )

def _first(chosen, _otherwise = None):
    return chosen

def _nothing(*_args, **_kwargs):
    return []

_MACROS = {
    "cc_library": lambda **kwargs: native.cc_library(**kwargs),
    "cuda_library": _cuda_library,
    "if_cuda_is_configured": _first,
    "if_oss": _first,
    "nanobind_extension": _nanobind_extension,
}

def stand_in_for(name):
    """Returns the macro of that name. One that no compiled module uses declares nothing."""
    return _MACROS.get(name, _nothing)
