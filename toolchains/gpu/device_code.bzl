"""Compiles `.cu` files into objects for a `cc_library`, and links relocatable device code.

A device compiler's ToolchainInfo has:
  command(ctx, device, host, output)  returns the compiler and its options, for one source
  files, env, mnemonic                of that action
  options                             choices to note in the wheel's build record
  relocatable_flags                   options that make the device code relocatable
  linker                              None, or a struct of:
    command(linker, host, output)     returns the program and its options
    files, env                        of that action
    headers                           the compilation context of the host code that it writes
    libraries                         archives of device code that the objects may call
"""

load("//toolchains:components.bzl", "ComponentsInfo")
load("//toolchains/cc:compiler.bzl", "configure_cc", "cxx_flags", "refuse_unkeyed_native", "use_cc_toolchain")
load("//toolchains/symbols:symbols.bzl", "asks_for_lines")

visibility("//toolchains/...")

_RELOCATABLE_SUFFIX = ".relocatable.pic.o"

_TOOLCHAIN_TYPE = Label(":toolchain_type")

# nvcc puts this before each source's path in its line tables, and would otherwise name the sandbox.
_FIXED_FOLDER = {"PWD": "/proc/self/cwd"}

def _response_file(ctx, flags):
    """Writes the host flags to a file, as nvcc would split them at commas and hand them to a shell."""
    file = ctx.actions.declare_file(ctx.label.name + ".host_flags")
    quoted = ['"%s"\n' % flag.replace("\\", "\\\\").replace('"', '\\"') for flag in flags]
    ctx.actions.write(file, "".join(quoted))
    return file

def _host_compiler(ctx, headers, copts = [], local_defines = []):
    """Returns the command that clang would get for a C++ source of the same target.

    Args:
      ctx: The context of a rule that uses the C++ toolchain.
      headers: A compilation context.
      copts: The target's own options.
      local_defines: The target's own macros.

    Returns:
      A struct of the program `clang`, its `flags`, a `flags_file` of those, and all its `inputs`.
    """
    cc_toolchain, _ = configure_cc(ctx)
    flags = cxx_flags(ctx, headers, copts, local_defines)
    flags_file = _response_file(ctx, flags)
    return struct(
        clang = cc_toolchain.compiler_executable,
        flags = flags,
        flags_file = flags_file,
        inputs = depset([flags_file], transitive = [headers.headers, cc_toolchain.all_files]),
    )

def _expanded(ctx, attribute):
    """Expands an attribute as `cc_library` does: `$(location)`, other variables and shell quoting."""
    texts = [ctx.expand_location(each, ctx.attr.additional_compiler_inputs) for each in getattr(ctx.attr, attribute)]
    return [word for text in texts for word in ctx.tokenize(ctx.expand_make_variables(attribute, text, {}))]

def _device_objects_impl(ctx):
    device = ctx.toolchains[_TOOLCHAIN_TYPE]
    headers = cc_common.merge_compilation_contexts(compilation_contexts = [
        each[CcInfo].compilation_context
        for each in [ctx.attr.headers] + ctx.attr.implementation_deps
    ])
    copts = _expanded(ctx, "copts") + _expanded(ctx, "cxxopts")
    host = _host_compiler(ctx, headers, copts, _expanded(ctx, "local_defines"))
    refuse_unkeyed_native(ctx.label, host.flags + ctx.attr.nvcc_opts)
    flags, suffix = (device.relocatable_flags, _RELOCATABLE_SUFFIX) if ctx.attr.relocatable else ([], ".pic.o")

    objects = []
    for source in ctx.files.srcs:
        # A folder each, because nvcc's intermediate files go beside the object.
        folder = "_objs/%s/%s" % (ctx.label.name, source.short_path.removeprefix("../"))
        output = ctx.actions.declare_file("%s/%s%s" % (folder, source.basename, suffix))
        command = device.command(ctx, device, host, output) + flags
        ctx.actions.run(
            executable = command[0],
            arguments = command[1:] + ["-c", source.path, "-o", output.path],
            env = device.env | _FIXED_FOLDER,
            inputs = depset([source] + ctx.files.additional_compiler_inputs, transitive = [host.inputs, device.files]),
            outputs = [output],
            mnemonic = device.mnemonic,
            progress_message = "Compiling " + source.short_path,
            toolchain = _TOOLCHAIN_TYPE,
        )
        objects.append(output)
    return [
        DefaultInfo(files = depset(objects)),
        ComponentsInfo(components = depset(), options = depset(device.options.items())),
    ]

device_objects = rule(
    implementation = _device_objects_impl,
    attrs = {
        "additional_compiler_inputs": attr.label_list(allow_files = True),
        "copts": attr.string_list(),
        "cxxopts": attr.string_list(),
        "headers": attr.label(providers = [CcInfo]),
        "implementation_deps": attr.label_list(providers = [CcInfo]),
        "local_defines": attr.string_list(),
        "nvcc_opts": attr.string_list(),
        "relocatable": attr.bool(),
        "srcs": attr.label_list(allow_files = True),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain() + [_TOOLCHAIN_TYPE],
)

def clang_command(ctx, device, host, output):
    """Returns clang's command for device code. Without -cuid its symbols would hash an absolute path."""

    # Device code is embedded in the library and cannot be stripped, so it gets only line tables.
    is_optimised = ctx.var["COMPILATION_MODE"] == "opt"
    lines = ["-Xarch_device", "-gline-tables-only"] if is_optimised and asks_for_lines(host.flags) else []
    return [device.clang or host.clang] + host.flags + lines + device.flags + ["-cuid=" + output.short_path]

def _device_linker_impl(ctx):
    return platform_common.ToolchainInfo(linker = getattr(ctx.toolchains[_TOOLCHAIN_TYPE], "linker", None))

device_linker = rule(
    doc = "The linker of the configured device compiler, if there is one.",
    implementation = _device_linker_impl,
    toolchains = [config_common.toolchain_type(_TOOLCHAIN_TYPE, mandatory = False)],
)

DEVICE_LINK_ATTRS = {"_device_linker": attr.label(default = "//toolchains/cuda:device_linker")}

def _awaiting_device_link_impl(ctx):
    given = cc_common.create_linker_input(owner = ctx.label, additional_inputs = depset(ctx.files.objects))
    return CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([given])))

awaiting_device_link = rule(
    doc = "A library that carries relocatable objects up to whichever rule links them.",
    implementation = _awaiting_device_link_impl,
    attrs = {"objects": attr.label_list()},
)

def device_link(ctx, inputs):
    """Links a binary's relocatable device code, if it has any, before the binary's own link.

    Args:
      ctx: The context of a rule that has DEVICE_LINK_ATTRS and uses the C++ toolchain.
      inputs: The binary's linker inputs.

    Returns:
      More objects and archives for the binary's own link.
    """
    objects = [file for given in inputs for file in given.additional_inputs if file.path.endswith(_RELOCATABLE_SUFFIX)]
    if not objects:
        return []
    linker = ctx.attr._device_linker[platform_common.ToolchainInfo].linker
    if not linker:
        fail("%s has relocatable device code, and this CUDA toolkit lacks nvcc, nvlink, crt/link.stub or libcudadevrt.a to link it. Name a whole toolkit with --cuda_path, or leave that out." % ctx.label)
    host = _host_compiler(ctx, linker.headers)
    output = ctx.actions.declare_file("_objs/%s/device_link/device_link.pic.o" % ctx.label.name)
    command = linker.command(linker, host, output)
    ctx.actions.run(
        executable = command[0],
        arguments = command[1:] + [file.path for file in objects] + ["-o", output.path],
        env = linker.env | _FIXED_FOLDER,
        inputs = depset(objects + linker.libraries, transitive = [host.inputs, linker.files]),
        outputs = [output],
        mnemonic = "DeviceLink",
        progress_message = "Linking the device code of %{label}",
    )
    return [output] + linker.libraries
