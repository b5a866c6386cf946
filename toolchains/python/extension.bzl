"""Links kernels into a Python extension module.

Not a `cc_binary`, whose runfiles manifest would put absolute paths into the action graph.
"""

load("//toolchains:components.bzl", "components_of", "linked_components")
load("//toolchains/cc:toolchain.bzl", "configure_cc", "use_cc_toolchain")
load("//toolchains/gpu:sharing.bzl", "compile_recipes", "compiled_alike")
load("//toolchains/gpu:vendors.bzl", "VENDORS", "if_configured", "split_off_rocm")

ExtensionInfo = provider(
    doc = "What a wheel needs beside an extension's binary.",
    fields = {"loader": "The Python files that the linked runtime brings as `data`"},
)

def _linker_inputs(deps):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in deps])
    return merged.linking_context.linker_inputs.to_list()

def _whole(ctx, library):
    """Nothing refers to a handler by name, so the linker would drop a library of them."""
    if library.alwayslink or not library.pic_objects:
        return library
    return cc_common.create_library_to_link(
        actions = ctx.actions,
        pic_static_library = library.pic_static_library or library.static_library,
        alwayslink = True,
    )

def _linking_context(ctx, deps, common):
    """Links `deps`, with the objects of their counterparts in `common` where those are the same."""
    alike = compiled_alike(deps, common)
    shared = {i.owner: i.libraries for i in _linker_inputs(common) if i.libraries and i.owner in alike}

    def adapted(given):
        libraries = shared.get(given.owner, given.libraries) if given.libraries else []
        is_ours = given.owner.workspace_name == ctx.label.workspace_name
        return cc_common.create_linker_input(
            owner = given.owner,
            libraries = depset([_whole(ctx, each) if is_ours else each for each in libraries]),
            user_link_flags = list(given.user_link_flags),
            additional_inputs = depset(given.additional_inputs),
        )

    return cc_common.create_linking_context(
        linker_inputs = depset([adapted(given) for given in _linker_inputs(deps)]),
    )

def _kernel_extension_impl(ctx):
    common = ctx.split_attr.deps["common"]
    deps = ctx.split_attr.deps.get("rocm", common)
    cc_toolchain, features = configure_cc(ctx)
    flags = ["-Wl,--version-script=" + ctx.file._exports.path, "-Wl,--no-undefined-version"]
    if ctx.var["COMPILATION_MODE"] != "dbg":
        flags.append("-Wl,--strip-all")
    library = cc_common.link(
        actions = ctx.actions,
        name = ctx.label.name,
        cc_toolchain = cc_toolchain,
        feature_configuration = features,
        linking_contexts = [_linking_context(ctx, deps, common)],
        user_link_flags = flags + ctx.attr.linkopts,
        additional_inputs = [ctx.file._exports],
        output_type = "dynamic_library",
    ).library_to_link
    data = depset(transitive = [dep[DefaultInfo].default_runfiles.files for dep in deps])
    return [
        ExtensionInfo(loader = [file for file in data.to_list() if file.extension == "py"]),
        DefaultInfo(files = depset([library.resolved_symlink_dynamic_library])),
        components_of(deps + [ctx.attr._cxx_runtime]),
    ]

_kernel_extension = rule(
    implementation = _kernel_extension_impl,
    attrs = {
        "deps": attr.label_list(
            allow_empty = False,
            providers = [CcInfo],
            aspects = [compile_recipes, linked_components],
            cfg = split_off_rocm,
        ),
        "gpu": attr.string(values = [""] + VENDORS),
        "linkopts": attr.string_list(),
        "_cxx_runtime": attr.label(default = "@hermetic_clang//:gcc_runtime_component"),
        "_exports": attr.label(default = ":exports.lds", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

def kernel_extension(name, deps, gpu = None, linkopts = [], **kwargs):
    """A stripped extension module, `_kernels`, that exports only its init symbol.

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
