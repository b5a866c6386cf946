"""Links kernels into a Python extension module.

Not a `cc_binary`, whose runfiles manifest would put absolute paths into the action graph.
"""

load("//toolchains:components.bzl", "ComponentsInfo", "components_of", "linked_components")
load("//toolchains/cc:toolchain.bzl", "configure_cc", "use_cc_toolchain")

ExtensionInfo = provider(
    doc = "What a wheel needs beside an extension's binary.",
    fields = {"loader": "The Python files that the linked runtime brings as `data`"},
)

def _linked_whole(ctx):
    """Nothing refers to a handler by name, so the linker would drop a library of them."""

    def whole(library):
        if library.alwayslink or not library.pic_objects:
            return library
        return cc_common.create_library_to_link(
            actions = ctx.actions,
            pic_static_library = library.pic_static_library or library.static_library,
            alwayslink = True,
        )

    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    return cc_common.create_linking_context(linker_inputs = depset([
        cc_common.create_linker_input(
            owner = given.owner,
            libraries = depset([whole(library) for library in given.libraries]),
            user_link_flags = list(given.user_link_flags),
            additional_inputs = depset(given.additional_inputs),
        ) if given.owner.workspace_name == ctx.label.workspace_name else given
        for given in merged.linking_context.linker_inputs.to_list()
    ]))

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
        linking_contexts = [_linked_whole(ctx)],
        user_link_flags = flags + ctx.attr.linkopts,
        additional_inputs = [ctx.file._exports],
        output_type = "dynamic_library",
    ).library_to_link
    data = depset(transitive = [dep[DefaultInfo].default_runfiles.files for dep in ctx.attr.deps])
    return [
        ExtensionInfo(loader = [file for file in data.to_list() if file.extension == "py"]),
        DefaultInfo(files = depset([library.resolved_symlink_dynamic_library])),
        ComponentsInfo(components = components_of(ctx.attr.deps + [ctx.attr._cxx_runtime])),
    ]

kernel_extension = rule(
    doc = "A stripped extension module, `_kernels`, that exports only its init symbol.",
    implementation = _kernel_extension_impl,
    attrs = {
        "deps": attr.label_list(
            doc = "The runtime's `module` library and the libraries of handlers.",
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
