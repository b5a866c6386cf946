"""C++ libraries, with device code and without."""

load("//toolchains/cc:compiler.bzl", "options_by_language")
load("//toolchains/cc:precompiled_header.bzl", "library_with_header")
load(":device_code.bzl", "awaiting_device_link", "device_objects")
load(":vendors.bzl", "for_gpu", "only_for_cuda")

visibility("//toolchains/...")

_HEADER_SUFFIXES = (".H", ".cuh", ".h", ".h++", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tcc", ".tpp")

# The attributes of `cc_library`, by which of a gpu_library's targets take them.
_COMMON = ["compatible_with", "features", "tags", "target_compatible_with", "testonly", "visibility"]
_OF_HEADERS = ["defines", "deps", "hdrs", "include_prefix", "includes", "strip_include_prefix", "textual_hdrs"]
_OF_COMPILERS = ["additional_compiler_inputs", "copts", "cxxopts", "implementation_deps", "local_defines"]

_ONLY_FOR_DEVICES = ["device_srcs", "nvcc_opts", "relocatable_device_code"]

def _select_keys(attributes, names):
    return {name: value for name, value in attributes.items() if name in names}

def _extended(attributes, more):
    return attributes | {name: attributes.get(name, []) + value for name, value in more.items()}

def _split_sources(name, srcs, device_srcs):
    """Splits sources into private headers, those for the device compiler, and those for clang."""
    if type(srcs) != "list" or type(device_srcs) != "list":
        fail("The sources of %s are a select(). Make a library for each choice, and select() among those in `deps`." % name)
    headers = [src for src in srcs if str(src).endswith(_HEADER_SUFFIXES)]
    on_device = [src for src in srcs if str(src).endswith(".cu") and src not in device_srcs] + device_srcs
    return headers, on_device, [src for src in srcs if src not in headers + on_device]

def gpu_library(name, srcs = [], device_srcs = [], copts = [], nvcc_opts = [], relocatable_device_code = False, **kwargs):
    """A C++ library whose `.cu` sources go through the device compiler, as CUDA or as HIP.

    Args:
      name: The target's name.
      srcs: `.cu` files, compiled for each GPU architecture; C and C++ files, compiled once by
        clang; and private headers.
      device_srcs: Files to compile as `.cu` files are, whatever their names.
      copts: More options for clang, which also preprocesses the `.cu` files. `-std=c++20` leaves
        C files alone.
      nvcc_opts: More options for nvcc. Other device compilers do without.
      relocatable_device_code: Whether its device code may use, and be used by, that of other
        sources and libraries that have this too. Only for CUDA.
      **kwargs: Other attributes of `cc_library`, and a `precompiled_header` for the C++ files. The
        vendor's runtime is added to `deps`.
    """
    private_headers, device_srcs, host_srcs = _split_sources(name, srcs, device_srcs)
    kwargs = _extended(kwargs, options_by_language(copts) | {
        "deps": [Label(":runtime")],
        "target_compatible_with": only_for_cuda() if relocatable_device_code else for_gpu(),
        "textual_hdrs": private_headers,
    })

    headers = name + "_headers"
    native.cc_library(name = headers, **_select_keys(kwargs, _COMMON + _OF_HEADERS))
    deps, objects = [headers], []
    if device_srcs:
        device_objects(
            name = name + "_device",
            srcs = device_srcs,
            headers = headers,
            nvcc_opts = nvcc_opts,
            relocatable = relocatable_device_code,
            **_select_keys(kwargs, _COMMON + _OF_COMPILERS)
        )

        # A probe has no device compiler.
        objects = select({Label(":is_probing"): [], "//conditions:default": [name + "_device"]})
    if relocatable_device_code:
        deps.append(name + "_relocatable")
        awaiting_device_link(name = deps[-1], objects = objects, **_select_keys(kwargs, _COMMON))

    rest = {key: value for key, value in kwargs.items() if key not in _OF_HEADERS}
    library_with_header(
        name = name,
        srcs = host_srcs + objects,
        deps = deps,
        **({"alwayslink": True, "linkstatic": True} | _extended(rest, {"aspect_hints": objects}))
    )

def cpu_library(name, copts = [], **kwargs):
    """A `cc_library` that may have a `precompiled_header`.

    Args:
      name: The target's name.
      copts: More options for clang. `-std=c++20` leaves C files alone.
      **kwargs: Other attributes of `cc_library`, and a `precompiled_header` for the C++ files.
    """
    library_with_header(name = name, **_extended(kwargs, options_by_language(copts)))

def has_device_code(attributes):
    """Says whether a target with these attributes must be a `gpu_library`."""
    srcs = attributes["srcs"] if type(attributes.get("srcs")) == "list" else []
    return any([name in attributes for name in _ONLY_FOR_DEVICES] + [str(src).endswith(".cu") for src in srcs])

def host_or_gpu_library(name, **kwargs):
    """Declares a `gpu_library` if it has device code, and otherwise a `cpu_library`."""
    if has_device_code(kwargs):
        gpu_library(name = name, **kwargs)
    else:
        cpu_library(name = name, **kwargs)
