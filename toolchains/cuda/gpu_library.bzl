"""A C++ library with device code."""

load(":device_objects.bzl", "device_objects")

_NEEDS_CUDA = select({
    Label("//toolchains/cuda:is_enabled"): [],
    "//conditions:default": [Label("//toolchains/cuda:configure_with_wheels=jax-cuda-plugin")],
})

_HEADER_SUFFIXES = (".cuh", ".h", ".hh", ".hpp", ".inc")

def gpu_library(
        name,
        srcs = [],
        hdrs = [],
        deps = [],
        defines = [],
        includes = [],
        copts = [],
        nvcc_opts = [],
        **kwargs):
    """A C++ library whose `.cu` sources go through the device compiler.

    Args:
      name: The target's name.
      srcs: `.cu` files, compiled for each GPU architecture; C++ files, compiled once by clang;
        and private headers.
      hdrs: Public headers.
      deps: Other libraries. The CUDA runtime is added.
      defines: As for `cc_library`.
      includes: As for `cc_library`.
      copts: More options for clang, which also preprocesses the `.cu` files.
      nvcc_opts: More options for nvcc.
      **kwargs: Attributes common to all rules, such as `visibility` and `tags`.
    """
    kwargs["target_compatible_with"] = _NEEDS_CUDA + kwargs.get("target_compatible_with", [])
    private_headers = [src for src in srcs if str(src).endswith(_HEADER_SUFFIXES)]
    device_srcs = [src for src in srcs if str(src).endswith(".cu")]
    host_srcs = [src for src in srcs if src not in private_headers + device_srcs]

    headers = name + "_headers"
    native.cc_library(
        name = headers,
        hdrs = hdrs + private_headers,
        defines = defines,
        includes = includes,
        deps = deps + [Label("@hermetic_cuda//:runtime")],
        **kwargs
    )
    if device_srcs:
        device_objects(
            name = name + "_device",
            srcs = device_srcs,
            headers = headers,
            copts = copts,
            nvcc_opts = nvcc_opts,
            **kwargs
        )
        host_srcs.append(name + "_device")

    native.cc_library(
        name = name,
        srcs = host_srcs,
        deps = [headers],
        copts = copts,
        alwayslink = True,
        linkstatic = True,
        **kwargs
    )
