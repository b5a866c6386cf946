"""A project's own binaries: Python modules with any binding, and plain libraries for ctypes."""

load("//toolchains:components.bzl", "linked_components")
load("//toolchains:platform.bzl", "platform_of")
load("//toolchains/cc:compiler.bzl", "configure_cc", "use_cc_toolchain")
load("//toolchains/cc:sources.bzl", "compiled_sources")
load("//toolchains/gpu:gpu_library.bzl", "host_or_gpu_library")
load(":abi.bzl", "abi_of", "choose_abi")
load(":link.bzl", "ExtensionInfo", "LINK_ATTRS", "MODULE_ATTRS", "archive_of", "archives_of", "link", "link_module", "linked_whole", "linker_inputs_of", "map_own_libraries", "python_version", "tag_of_library")

visibility("//toolchains/...")

_COMMON_ATTRIBUTES = ["tags", "target_compatible_with", "testonly", "visibility"]

def _with_init_renamed(ctx, inputs):
    """Gives the module's init function the name by which the CPU check calls it."""
    cc_toolchain, _ = configure_cc(ctx)
    rename = "--redefine-sym=PyInit_%s=JaxlibBuilderInit" % ctx.attr.module.rpartition(".")[2]

    def renamed(library):
        archive = archive_of(library)
        copy = ctx.actions.declare_file("_objs/%s/%s" % (ctx.label.name, archive.short_path.removeprefix("../")))
        ctx.actions.run(
            executable = cc_toolchain.objcopy_executable,
            arguments = [rename, archive.path, copy.path],
            inputs = depset([archive], transitive = [cc_toolchain.all_files]),
            outputs = [copy],
            mnemonic = "RenameInit",
            progress_message = "Preparing %{input}",
        )
        return cc_common.create_library_to_link(
            actions = ctx.actions,
            pic_static_library = copy,
            alwayslink = library.alwayslink,
        )

    return map_own_libraries(ctx, inputs, renamed)

def _python_module_impl(ctx):
    words = ctx.attr.module.split(".")
    if [word for word in words if not word.replace("_", "a").isalnum() or word[0].isdigit()]:
        fail("module is %r. Write the name that Python imports, as in splines._cpu." % ctx.attr.module)
    inputs = linker_inputs_of(ctx.attr.deps)
    abi = abi_of(python_version(ctx), ctx.attr.stable_abi)
    cc_toolchain, _ = configure_cc(ctx)
    info = ExtensionInfo(
        archives = archives_of(ctx, inputs, own = True),
        loader = [],
        module = ctx.attr.module,
        needs_handlers = False,
        path = "/".join(words) + abi.suffix.format(triple = platform_of(cc_toolchain).triple),
        python = struct(interpreter = ctx.file._interpreter, files = ctx.files._parser),
        tag = abi.tag,
    )
    return [info] + link_module(ctx, ctx.attr.deps, _with_init_renamed(ctx, inputs), info.path)

_python_module = rule(
    implementation = _python_module_impl,
    attrs = MODULE_ATTRS | {
        "deps": attr.label_list(aspects = [compiled_sources, linked_components], cfg = choose_abi),
        "module": attr.string(mandatory = True),
        "stable_abi": attr.bool(),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

def _plain_library_impl(ctx):
    path = ctx.attr.path
    if not path.endswith(".so") or [part for part in path.split("/") if part in ("", ".", "..")]:
        fail("path is %r. Write the file's place in the wheel, as in splines/libfit.so." % path)
    inputs = linked_whole(ctx, linker_inputs_of(ctx.attr.deps))
    others = ["libstdc++.a"] + [file.basename for file in archives_of(ctx, inputs, own = False)]
    info = ExtensionInfo(
        archives = archives_of(ctx, inputs, own = True),
        loader = [],
        module = None,
        needs_handlers = False,
        path = path,
        python = None,
        tag = tag_of_library(ctx.attr.deps),
    )
    return [info] + link(
        ctx,
        ctx.attr.deps,
        inputs,
        path,
        # Hide C++'s names, and those that compilers make up.
        exports = "global: *; local: _Z*; __*; hostRef*;",
        flags = ["-Wl,--exclude-libs=" + ":".join(others)],
    )

_plain_library = rule(
    implementation = _plain_library_impl,
    attrs = LINK_ATTRS | {
        "deps": attr.label_list(aspects = [compiled_sources, linked_components]),
        "path": attr.string(mandatory = True),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

def _compile(name, srcs, copts, kwargs):
    """Declares the library of a binary's own sources, and returns the attributes for the binary."""
    common = {key: kwargs[key] for key in _COMMON_ATTRIBUTES if key in kwargs}

    # Built by itself, it could be compiled a second time, for another ABI.
    kwargs = kwargs | {"name": name + "_library", "tags": kwargs.get("tags", []) + ["manual"]}
    host_or_gpu_library(srcs = srcs, copts = copts, alwayslink = True, linkstatic = True, **kwargs)
    return common | {"name": name, "deps": [kwargs["name"]]}

def python_extension(name, module, srcs = [], deps = [], copts = [], linkopts = [], stable_abi = False, **kwargs):
    """A stripped Python module that exports only its init function.

    Args:
      name: The target's name.
      module: The name that Python imports it by, such as `splines._cpu`.
      srcs: C, C++ and `.cu` files, and their headers.
      deps: Its binding library, such as `@jaxlib_builder//libs:nanobind`, and any others.
        Python's headers are added.
      copts: More options for the compiler. `-std=c++20` leaves C files alone.
      linkopts: More options for the linker.
      stable_abi: Whether to build one module for Python 3.12 and all later ones.
      **kwargs: Other attributes of `cc_library` or, with device code, of `gpu_library`.
    """

    # Not //libs:python, since `deps` may hold that already and no label may be there twice.
    kwargs["deps"] = deps + [Label("@hermetic_python//:headers")]
    _python_module(module = module, linkopts = linkopts, stable_abi = stable_abi, **_compile(name, srcs, copts, kwargs))

def ctypes_library(name, path, srcs = [], copts = [], linkopts = [], **kwargs):
    """A stripped shared library that exports the C functions of the workspace's own code.

    Args:
      name: The target's name.
      path: Its place in the wheel, such as `splines/libfit.so`.
      srcs: As for `python_extension`.
      copts: As for `python_extension`.
      linkopts: More options for the linker.
      **kwargs: Other attributes of `cc_library` or, with device code, of `gpu_library`.
    """
    _plain_library(path = path, linkopts = linkopts, **_compile(name, srcs, copts, kwargs))
