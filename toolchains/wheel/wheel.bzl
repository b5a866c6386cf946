"""Packs a kernel extension into a wheel."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//toolchains:components.bzl", "ComponentsInfo")
load("//toolchains/python:extension.bzl", "ExtensionInfo")

def _build_options(ctx):
    """The options in effect, not those that were typed, so a plain `bazel build` is true too."""
    return {
        "compilation_mode": ctx.var["COMPILATION_MODE"],
        "compiler": find_cpp_toolchain(ctx).toolchain_id,
        "copts": ctx.fragments.cpp.copts,
        "cxxopts": ctx.fragments.cpp.cxxopts,
        "linkopts": ctx.fragments.cpp.linkopts,
    } | dict(ctx.attr.extension[ComponentsInfo].options.to_list())

def _kernel_wheel_impl(ctx):
    components = ctx.attr.extension[ComponentsInfo].components.to_list()
    plugins = [component.plugin for component in components if component.plugin]
    loader = [] if plugins else ctx.attr.extension[ExtensionInfo].loader
    project_folder = ctx.file.project.short_path.removesuffix(ctx.file.project.basename)
    recipe = ctx.actions.declare_file(ctx.label.name + ".recipe.json")
    ctx.actions.write(recipe, json.encode({
        "components": {component.name: component.version for component in components},
        "extension": ctx.file.extension.path,
        "files": {file.short_path.removeprefix(project_folder): file.path for file in ctx.files.srcs},
        "license_files": {c.name: [file.path for file in c.licenses] for c in components},
        "loader": [file.path for file in loader],
        "options": _build_options(ctx),
        "plugin": plugins[0] if plugins else None,
        "plugins": ctx.attr.plugins,
        "project": ctx.file.project.path,
        "requirements": [each for component in components for each in component.requirements],
        "stamp": ctx.file._stamp.path,
    }))

    # A folder, because the file's name holds the version and the tag that the binary earns.
    output = ctx.actions.declare_directory(ctx.label.name)
    python = ctx.file._python
    ctx.actions.run(
        executable = python,
        arguments = ["-S", "-P", "-B", ctx.file._assemble.path, recipe.path, output.path],
        env = {
            "PYTHONHOME": python.owner.workspace_root,
            "PYTHONPATH": ":".join([
                ctx.attr._library.label.workspace_root or ".",
                python.owner.workspace_root + "/site-packages",
            ]),
            "PYTHONUTF8": "1",
        },
        inputs = [recipe, ctx.file._stamp, ctx.file.project, ctx.file.extension] + ctx.files.srcs + loader +
                 ctx.files.project_files + [file for c in components for file in c.licenses],
        tools = [ctx.file._assemble] + ctx.files._library + ctx.files._packer,
        outputs = [output],
        mnemonic = "KernelWheel",
        progress_message = "Packing %{label}",
    )
    return DefaultInfo(files = depset([output]))

kernel_wheel = rule(
    doc = """A folder that holds one wheel.

With GPU code in its extension the wheel is a plugin: `<project>-cuda12`, say, which requires the
project's own wheel at the same version and announces itself by entry point.""",
    implementation = _kernel_wheel_impl,
    attrs = {
        "extension": attr.label(
            doc = "A `kernel_extension`.",
            mandatory = True,
            allow_single_file = True,
            providers = [ComponentsInfo, ExtensionInfo],
        ),
        "plugins": attr.string_list(
            doc = "The plugins to offer as extras of the project's own wheel, such as cuda12.",
        ),
        "project": attr.label(
            doc = "The pyproject.toml whose [project] table gives the metadata.",
            mandatory = True,
            allow_single_file = [".toml"],
        ),
        "project_files": attr.label_list(
            doc = "The readme and licence files that the table names.",
            allow_files = True,
        ),
        "srcs": attr.label_list(
            doc = "The files of the import package, a folder named after `project`, beside it or in `src/`.",
            allow_files = True,
        ),
        "_assemble": attr.label(default = ":assemble.py", allow_single_file = True),
        "_library": attr.label(default = ":library"),
        "_packer": attr.label(default = "@hermetic_packer//:files"),
        "_python": attr.label(default = "@hermetic_packer//:python", allow_single_file = True),
        "_stamp": attr.label(default = "@wheel_stamp//:stamp.json", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
