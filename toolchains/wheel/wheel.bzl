"""Packs extensions and a project's files into a wheel."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//toolchains:components.bzl", "ComponentsInfo", "components_of", "plugin_of")
load("//toolchains/cc:sources.bzl", "sources_of")
load("//toolchains/gpu:probe.bzl", "refuse_duplicate_names")
load("//toolchains/gpu:vendors.bzl", "VENDORS", "enter_rocm_branch")
load("//toolchains/project:project.bzl", "ProjectInfo")
load("//toolchains/python:link.bzl", "ExtensionInfo")
load(":contents.bzl", "package_files", "refuse_misplaced", "refuse_missing_entry_modules")
load(":packer.bzl", "PACKER_ATTRS", "run_in_packer")

visibility("//toolchains/...")

def _build_options(ctx, linked):
    """Returns the options in effect, so that the build record is right after a plain `bazel build` too."""
    return {
        "compilation_mode": ctx.var["COMPILATION_MODE"],
        "compiler": find_cpp_toolchain(ctx).toolchain_id,
        "copts": ctx.fragments.cpp.copts,
        "cxxopts": ctx.fragments.cpp.cxxopts,
        "linkopts": ctx.fragments.cpp.linkopts,
    } | dict(linked.options.to_list()) | ({"sanitizer": "asan"} if "asan" in ctx.features else {})

def _refuse_mixed(ctx, extensions):
    on_device = [each for each in extensions if plugin_of(each[ComponentsInfo].components)]
    if on_device and (ctx.attr.backend == "cpu" or len(on_device) < len(extensions)):
        fail("%s holds device code, and %s is for the CPU. Give `kernel_wheels` each gpu_library through `gpu` or `extensions`." % (on_device[0].label, ctx.label))

def _paths(files):
    return [file.path for file in files]

def _describe_extension(extension):
    info = extension[ExtensionInfo]
    return {
        "archive_use": extension[OutputGroupInfo].archive_use.to_list()[0].path,
        "archives": _paths(info.archives),
        "debug_symbols": _paths(extension[OutputGroupInfo].debug_symbols.to_list()),
        "file": extension.files.to_list()[0].path,
        "label": "//%s:%s" % (extension.label.package, extension.label.name),
        "module": info.module,
        "needs_handlers": info.needs_handlers,
        "path": info.path,
        "tag": info.tag,
    }

def _describe_component(component):
    return {
        "archives": _paths(component.archives),
        "license": component.license,
        "license_files": _paths(component.license_files),
        "name": component.name,
        "only_if_linked": component.only_if_linked,
        "package_url": component.package_url,
        "requirements": component.requirements,
        "shared_libraries": _paths(component.shared_libraries),
        "version": component.version,
    }

def _pack(ctx, recipe, inputs, python):
    recipe_file = ctx.actions.declare_file(ctx.label.name + ".recipe.json")
    syntax_check = [python.interpreter, ctx.file._check_syntax] if python else []
    tools = {"stamp": ctx.file._stamp.path, "syntax_check": _paths(syntax_check)}
    ctx.actions.write(recipe_file, json.encode(recipe | tools))

    # A folder, because the file's name holds the version and the tag that the binaries qualify for.
    output = ctx.actions.declare_directory(ctx.label.name)
    run_in_packer(
        ctx,
        recipe_file,
        output,
        inputs = [ctx.file._stamp] + inputs,
        tools = syntax_check + (python.files if python else []),
        mnemonic = "KernelWheel",
        progress_message = "Packing %{label}",
    )
    return DefaultInfo(files = depset([output]))

def _build_files_above(sources, project):
    """Returns the digests of the BUILD files that may hold the sources' options."""
    return {
        path: digest
        for path, digest in project.build_files.items()
        if any([file.path.startswith(path[:path.rfind("BUILD")]) for file in sources])
    }

def _kernel_wheel_impl(ctx):
    extensions = ([ctx.attr.extension] if ctx.attr.extension else []) + ctx.attr.extensions
    refuse_duplicate_names(extensions)
    _refuse_mixed(ctx, extensions)
    linked = components_of(extensions)
    components, plugin = linked.components.to_list(), plugin_of(linked.components)

    project = ctx.attr._project[ProjectInfo]
    if project.pyproject == ctx.file.project.short_path:
        pyproject, metadata = project.pyproject_file, project.metadata.to_list()
        for extension in extensions:
            refuse_misplaced(extension, project)
    elif [component for component in components if component.shared_libraries]:
        fail("Only the workspace's own project can carry shared libraries. Give %s a workspace of its own." % ctx.file.project.short_path)
    else:
        project, pyproject, metadata = None, ctx.file.project, ctx.files.project + ctx.files.project_files
    files = package_files(ctx, None if plugin else project)

    # A plugin's handlers are registered by the loader in its project's own wheel.
    loader = [file for each in extensions for file in each[ExtensionInfo].loader if not plugin or file.basename == "_kernels.py"]
    if project and not plugin:
        compiled = [each[ExtensionInfo].path for each in extensions]
        refuse_missing_entry_modules(files.keys() + compiled + ["{package}/" + file.basename for file in loader], project)

    sources = sources_of(extensions).files.to_list()
    recipe = {
        "build_files": _build_files_above(sources, ctx.attr._project[ProjectInfo]),
        "components": [_describe_component(component) for component in components],
        "executables": project.executables if project and not plugin else [],
        "extensions": [_describe_extension(extension) for extension in extensions],
        "files": {place: file.path for place, file in files.items()},
        "loader": _paths(loader),
        "oldest_jaxlib": project.oldest_jaxlib if project else None,
        "options": _build_options(ctx, linked),
        "plugin": plugin,
        "plugins": ctx.attr.plugins,
        "project": pyproject.path,
        "sources": _paths(sources),
        "version": project.version if project else None,
    }
    inputs = metadata + files.values() + loader + sources + ctx.files.extension + ctx.files.extensions
    for each in extensions:
        inputs += each[ExtensionInfo].archives + each[OutputGroupInfo].archive_use.to_list()
        inputs += each[OutputGroupInfo].debug_symbols.to_list()
    inputs += [file for each in components for file in each.license_files + each.shared_libraries]
    pythons = [each[ExtensionInfo].python for each in extensions if each[ExtensionInfo].python]
    return _pack(ctx, recipe, inputs, pythons[0] if pythons else None)

kernel_wheel = rule(
    doc = """A folder that holds one wheel, and any separate debug symbols as `BUILD_ID.debug`.

With device code in its extensions the wheel is a plugin: `<project>-cuda12`, say, which requires the
project's own wheel at the same version. Otherwise it holds the project's packages.""",
    implementation = _kernel_wheel_impl,
    attrs = PACKER_ATTRS | {
        "backend": attr.string(
            doc = "What `extensions` are built for. By default, CUDA if it is configured, else ROCm.",
            values = ["", "cpu"] + VENDORS,
        ),
        "extension": attr.label(
            doc = "A `kernel_extension`.",
            allow_single_file = True,
            providers = [ComponentsInfo, ExtensionInfo],
        ),
        "extensions": attr.label_list(
            doc = "Targets of `python_extension` and `ctypes_library`.",
            providers = [ComponentsInfo, ExtensionInfo],
            cfg = enter_rocm_branch,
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
            doc = "The readme and licence files of a project that is not the workspace's own.",
            allow_files = True,
        ),
        "srcs": attr.label_list(
            doc = "More files of the packages, such as generated ones.",
            allow_files = True,
        ),
        "_script": attr.label(default = ":assemble.py", allow_single_file = True),
        "_check_syntax": attr.label(default = ":check_syntax.py", allow_single_file = True),
        "_project": attr.label(default = "@kernel_project//:project"),
        "_stamp": attr.label(default = "@wheel_stamp//:stamp.json", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
