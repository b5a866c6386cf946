"""Links kernels into a Python extension module."""

load("//toolchains:components.bzl", "ComponentsInfo", "components_of", "linked_components")

def _extension_impl(ctx):
    return [
        DefaultInfo(files = depset([ctx.file.binary])),
        ComponentsInfo(components = components_of([ctx.attr.binary, ctx.attr._cxx_runtime])),
    ]

_extension = rule(
    implementation = _extension_impl,
    attrs = {
        "binary": attr.label(allow_single_file = True, aspects = [linked_components]),
        "_cxx_runtime": attr.label(default = "@hermetic_clang//:gcc_runtime_component"),
    },
)

def kernel_extension(name, deps, linkopts = [], **kwargs):
    """A stripped extension module, `_kernels`, that exports only its init symbol.

    Args:
      name: The target's name.
      deps: The runtime's `module` library and the libraries of handlers. Nothing refers to a
        handler by name, so a `cc_library` of them needs `alwayslink = True`.
      linkopts: More options for the linker.
      **kwargs: Attributes common to all rules, such as `visibility` and `tags`.
    """
    exports = Label("//toolchains/python:exports.lds")
    native.cc_binary(
        name = name + ".so",
        deps = deps,
        additional_linker_inputs = [exports],
        linkopts = [
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,--no-undefined-version",
        ] + select({
            Label("//toolchains/python:debugging"): [],
            "//conditions:default": ["-Wl,--strip-all"],
        }) + linkopts,
        linkshared = True,
        **kwargs
    )
    _extension(name = name, binary = name + ".so", **kwargs)
