"""A C++ library with device code."""

load(":device_objects.bzl", "device_objects")

_NEEDS_CUDA = select({
    Label("//toolchains/cuda:is_enabled"): [],
    "//conditions:default": [Label("//toolchains/cuda:configure_with_wheels=jax-cuda-plugin")],
})

def gpu_library(name, srcs = [], hdrs = [], deps = [], copts = [], nvcc_opts = [], **kwargs):
    """A `cc_library`, always linked whole, whose `.cu` sources go through the device compiler.

    Args:
      name: The target's name.
      srcs: `.cu` files, compiled for each GPU architecture, and C++ files, compiled once by clang.
      hdrs: The headers of both.
      deps: Other libraries. The CUDA runtime is added.
      copts: More options for clang, which also preprocesses the `.cu` files.
      nvcc_opts: More options for nvcc.
      **kwargs: Attributes common to all rules, such as `visibility` and `tags`.
    """
    kwargs["target_compatible_with"] = _NEEDS_CUDA + kwargs.get("target_compatible_with", [])
    headers = name + "_headers"
    native.cc_library(
        name = headers,
        hdrs = hdrs,
        deps = deps + [Label("@hermetic_cuda//:runtime")],
        **kwargs
    )

    device_srcs = [src for src in srcs if str(src).endswith(".cu")]
    host_srcs = [src for src in srcs if src not in device_srcs]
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
