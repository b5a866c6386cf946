"""Links handlers with our runtime into the library that `_kernels.py` opens."""

load("//toolchains:components.bzl", "linked_components")
load("//toolchains/cc:compiler.bzl", "use_cc_toolchain")
load("//toolchains/cc:sources.bzl", "compiled_sources")
load("//toolchains/gpu:sharing.bzl", "compile_recipes", "compiled_alike")
load("//toolchains/gpu:vendors.bzl", "VENDORS", "if_configured", "split_off_rocm")
load(":link.bzl", "ExtensionInfo", "LINK_ATTRS", "archives_of", "link", "linked_whole", "linker_inputs_of", "tag_of_library", "with_libraries")

visibility("//toolchains/...")

def _sharing_objects(deps, common):
    """Returns the linker inputs of `deps`, with the objects of `common` where those are the same."""
    alike = compiled_alike(deps, common)
    shared = {i.owner: i.libraries for i in linker_inputs_of(common) if i.libraries and i.owner in alike}
    return [
        with_libraries(given, shared[given.owner]) if given.libraries and given.owner in shared else given
        for given in linker_inputs_of(deps)
    ]

def _kernel_extension_impl(ctx):
    common = ctx.split_attr.deps["common"]
    deps = ctx.split_attr.deps.get("rocm", common)
    inputs = linked_whole(ctx, _sharing_objects(deps, common))
    data = depset(transitive = [dep[DefaultInfo].default_runfiles.files for dep in deps])
    info = ExtensionInfo(
        archives = archives_of(ctx, inputs, own = True),
        loader = [file for file in data.to_list() if file.extension == "py"],
        module = None,
        # An extension of the runtime alone only loads a plugin's handlers.
        needs_handlers = len(deps) > 1,
        path = "{package}/_libkernels.so",
        python = None,
        tag = tag_of_library(deps),
    )
    return [info] + link(ctx, deps, inputs, info.path, exports = "global: JaxlibBuilder*; local: *;")

_kernel_extension = rule(
    implementation = _kernel_extension_impl,
    attrs = LINK_ATTRS | {
        "deps": attr.label_list(
            allow_empty = False,
            providers = [CcInfo],
            aspects = [compile_recipes, compiled_sources, linked_components],
            cfg = split_off_rocm,
        ),
        "gpu": attr.string(values = [""] + VENDORS),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

def kernel_extension(name, deps, gpu = None, linkopts = [], **kwargs):
    """A stripped library of handlers, which exports only our runtime's functions and needs no Python.

    Args:
      name: The target's name.
      deps: The runtime's `module` library and the libraries of handlers.
      gpu: "cuda" or "rocm": whom each `gpu_library` below is compiled for. By default, CUDA if it
        is configured, else ROCm.
      linkopts: More options for the linker.
      **kwargs: Attributes common to all rules, such as `visibility` and `tags`.
    """
    if gpu in VENDORS:
        kwargs["target_compatible_with"] = if_configured(gpu) + kwargs.get("target_compatible_with", [])
    _kernel_extension(name = name, deps = deps, gpu = gpu, linkopts = linkopts, **kwargs)
