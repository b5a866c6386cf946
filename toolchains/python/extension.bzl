"""Links kernels into a Python extension module.

Not a `cc_binary`, whose runfiles manifest would put absolute paths into the action graph.
"""

load("//toolchains:components.bzl", "ComponentsInfo", "components_of", "linked_components")
load("//toolchains/cc:toolchain.bzl", "configure_cc", "use_cc_toolchain")

def _kernel_extension_impl(ctx):
    cc_toolchain, features = configure_cc(ctx)
    flags = ["-Wl,--version-script=" + ctx.file._exports.path, "-Wl,--no-undefined-version"]
    if ctx.var["COMPILATION_MODE"] != "dbg":
        flags.append("-Wl,--strip-all")
    library = cc_common.link(
        actions = ctx.actions,
        name = ctx.label.name,
        cc_toolchain = cc_toolchain,
        feature_configuration = features,
        linking_contexts = [dep[CcInfo].linking_context for dep in ctx.attr.deps],
        user_link_flags = flags + ctx.attr.linkopts,
        additional_inputs = [ctx.file._exports],
        output_type = "dynamic_library",
    ).library_to_link
    return [
        DefaultInfo(files = depset([library.resolved_symlink_dynamic_library])),
        ComponentsInfo(components = components_of(ctx.attr.deps + [ctx.attr._cxx_runtime])),
    ]

kernel_extension = rule(
    doc = "A stripped extension module, `_kernels`, that exports only its init symbol.",
    implementation = _kernel_extension_impl,
    attrs = {
        "deps": attr.label_list(
            doc = """The runtime's `module` library and the libraries of handlers. Nothing refers
to a handler by name, so a `cc_library` of them needs `alwayslink = True`.""",
            mandatory = True,
            providers = [CcInfo],
            aspects = [linked_components],
        ),
        "linkopts": attr.string_list(doc = "More options for the linker."),
        "_cxx_runtime": attr.label(default = "@hermetic_clang//:gcc_runtime_component"),
        "_exports": attr.label(default = ":exports.lds", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)
