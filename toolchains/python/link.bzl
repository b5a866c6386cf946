"""Links a shared library for a wheel: stripped, with chosen exports and its own C++ runtime.

Not a `cc_binary`, whose runfiles manifest would put absolute paths into the action graph.
"""

load("//toolchains:components.bzl", "ComponentsInfo", "components_of", "plugin_of")
load("//toolchains/cc:compiler.bzl", "configure_cc")
load("//toolchains/cc:sources.bzl", "sources_of")
load("//toolchains/gpu:device_code.bzl", "DEVICE_LINK_ATTRS", "device_link")
load("//toolchains/project:project.bzl", "ProjectInfo")
load("//toolchains/symbols:symbols.bzl", "SYMBOL_ATTRS", "split_symbols", "symbol_link_flags")
load(":abi.bzl", "abi_of")

visibility("//toolchains/...")

ExtensionInfo = provider(
    doc = "What a wheel needs to know of a binary that goes into it.",
    fields = {
        "archives": "The workspace's own libraries that were linked",
        "loader": "The Python files that the linked runtime brings as `data`",
        "module": "The name that Python imports it by, or None if it is not the user's own module",
        "needs_handlers": "Whether it links our runtime with libraries that are meant to hold handlers",
        "path": "Its place in the wheel. `{package}` stands for the wheel's own import name.",
        "python": "None, or a struct of the `interpreter` that it is a module of, and the `files` that this needs to compile a source",
        "tag": "The Python and ABI parts of the wheel's tag, or None if it needs no Python",
    },
)

LINK_ATTRS = DEVICE_LINK_ATTRS | SYMBOL_ATTRS | {
    "linkopts": attr.string_list(),
    "_cxx_runtime": attr.label(default = "@hermetic_clang//:gcc_runtime_component"),
    "_project": attr.label(default = "@kernel_project//:project"),
}

# For a rule that links a Python module.
MODULE_ATTRS = LINK_ATTRS | {
    "_checked_init": attr.label(default = "//plugins/runtime:checked_init"),
    "_interpreter": attr.label(default = "@hermetic_python//:interpreter", allow_single_file = True),
    "_parser": attr.label(default = "@hermetic_python//:parser_files"),
    "_python": attr.label(default = "@hermetic_python//:python_component"),
}

def python_version(ctx):
    return ctx.attr._python[ComponentsInfo].components.to_list()[0].version

def tag_of_library(deps):
    """Returns the tag of a library that is no module: None, unless it uses Python's headers."""
    versions = [each.version for each in components_of(deps).components.to_list() if each.name == "python"]
    return abi_of(versions[0]).tag if versions else None

def linker_inputs_of(deps):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in deps])
    return merged.linking_context.linker_inputs.to_list()

def archive_of(library):
    return library.pic_static_library or library.static_library

def with_libraries(given, libraries, shared = []):
    """Copies a linker input with new libraries. The `shared` ones are linked only if used."""
    flags = ["-Wl,--push-state,--as-needed,%s,--pop-state" % file.path for file in shared]
    return cc_common.create_linker_input(
        owner = given.owner,
        libraries = depset(libraries),
        user_link_flags = list(given.user_link_flags) + flags,
        additional_inputs = depset(list(given.additional_inputs) + shared),
    )

def _is_own(ctx, given):
    return given.owner.workspace_name == ctx.label.workspace_name

def map_own_libraries(ctx, inputs, change):
    """Returns linker inputs with `change(library)` in place of each library that the workspace compiles."""
    return [
        with_libraries(given, [change(each) if each.pic_objects else each for each in given.libraries]) if _is_own(ctx, given) else given
        for given in inputs
    ]

def linked_whole(ctx, inputs):
    """Has the workspace's libraries linked whole: no code names a handler, so it would be dropped."""

    def whole(library):
        return library if library.alwayslink else cc_common.create_library_to_link(
            actions = ctx.actions,
            pic_static_library = archive_of(library),
            alwayslink = True,
        )

    return map_own_libraries(ctx, inputs, whole)

def archives_of(ctx, inputs, own):
    """Returns the static libraries of the workspace itself, or those of all other repositories."""
    libraries = [each for given in inputs if _is_own(ctx, given) == own for each in given.libraries]
    return [archive_of(library) for library in libraries if archive_of(library)]

def _with_shared_by_path(given):
    """Passes shared libraries to the linker by path, or Bazel would add a RUNPATH into its outputs."""
    shared = [each for each in given.libraries if each.dynamic_library and not archive_of(each)]
    files = [each.resolved_symlink_dynamic_library or each.dynamic_library for each in shared]
    return with_libraries(given, [each for each in given.libraries if each not in shared], files)

def _runpath_flags(ctx, components, path):
    if not [each for each in components.to_list() if each.shared_libraries]:
        return []
    wheel = [ctx.attr._project[ProjectInfo].package, plugin_of(components)]
    folder = "_".join([part for part in wheel if part]) + ".libs"
    return ["-Wl,-rpath,$ORIGIN/" + "../" * path.count("/") + folder]

def link(ctx, deps, inputs, path, exports, flags = []):
    """Declares the link action.

    Args:
      ctx: The context of a rule that has LINK_ATTRS.
      deps: The targets that are linked, seen through `compiled_sources` and `linked_components`.
      inputs: Their linker inputs.
      path: Where the library goes in the wheel.
      exports: The inside of its version script.
      flags: More options for the linker.

    Returns:
      The providers of the library, of its components and sources, and of its other outputs:
      the linker's report on archives, and any separate debug symbols.
    """
    cc_toolchain, features = configure_cc(ctx)
    linked = components_of(deps + [ctx.attr._cxx_runtime])
    script = ctx.actions.declare_file(ctx.label.name + ".exports")
    ctx.actions.write(script, "{ %s };\n" % exports)
    use = ctx.actions.declare_file(ctx.label.name + ".archive_use")
    flags = ["-Wl,--version-script=" + script.path, "-Wl,--print-archive-stats=" + use.path] + flags
    flags += symbol_link_flags(ctx)
    device_code = device_link(ctx, inputs)
    flags += [file.path for file in device_code]
    context = cc_common.create_linking_context(
        linker_inputs = depset([_with_shared_by_path(given) for given in inputs]),
    )
    library = cc_common.link(
        actions = ctx.actions,
        name = ctx.label.name,
        cc_toolchain = cc_toolchain,
        feature_configuration = features,
        linking_contexts = [context],
        user_link_flags = flags + _runpath_flags(ctx, linked.components, path) + ctx.attr.linkopts,
        additional_inputs = [script] + device_code,
        additional_outputs = [use],
        output_type = "dynamic_library",
    ).library_to_link
    shipped, symbols = split_symbols(ctx, cc_toolchain, library.resolved_symlink_dynamic_library)
    others = OutputGroupInfo(archive_use = [use], debug_symbols = symbols)
    return [DefaultInfo(files = depset([shipped])), linked, sources_of(deps), others]

def link_module(ctx, deps, inputs, path):
    """Links a Python module whose own init function is JaxlibBuilderInit, behind the CPU check."""
    init = "PyInit_" + path.rpartition("/")[2].partition(".")[0]
    return link(
        ctx,
        deps + [ctx.attr._python],
        linker_inputs_of([ctx.attr._checked_init]) + inputs,
        path,
        exports = "global: %s; local: *;" % init,
        flags = ["-Wl,--defsym=%s=JaxlibBuilderCheckedInit" % init],
    )
