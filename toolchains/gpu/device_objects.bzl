"""Compiles `.cu` files into objects that a `cc_library` can hold."""

load("//toolchains:components.bzl", "ComponentsInfo")
load("//toolchains/cc:native_cpu.bzl", "refuse_unkeyed_native")
load("//toolchains/cc:toolchain.bzl", "use_cc_toolchain")
load(":device_link.bzl", "RELOCATABLE_SUFFIX")
load(":host_compiler.bzl", "host_compiler")

# A device compiler's ToolchainInfo has:
#   command(ctx, device, host, output)  the compiler and its options, for one source
#   files, env, mnemonic                of that action
#   options                             choices to note in the wheel's build record
#   relocatable_flags, linker           for relocatable device code; see device_link.bzl
_TOOLCHAIN_TYPE = Label(":toolchain_type")

def _expanded(ctx, attribute):
    """As `cc_library` reads it: with `$(location)` and other variables, and a shell's quoting."""
    texts = [ctx.expand_location(each, ctx.attr.additional_compiler_inputs) for each in getattr(ctx.attr, attribute)]
    return [word for text in texts for word in ctx.tokenize(ctx.expand_make_variables(attribute, text, {}))]

def _device_objects_impl(ctx):
    device = ctx.toolchains[_TOOLCHAIN_TYPE]
    headers = cc_common.merge_compilation_contexts(compilation_contexts = [
        each[CcInfo].compilation_context
        for each in [ctx.attr.headers] + ctx.attr.implementation_deps
    ])
    copts = _expanded(ctx, "copts") + _expanded(ctx, "cxxopts")
    host = host_compiler(ctx, headers, copts, _expanded(ctx, "local_defines"))
    refuse_unkeyed_native(ctx.label, host.flags + ctx.attr.nvcc_opts)
    flags, suffix = (device.relocatable_flags, RELOCATABLE_SUFFIX) if ctx.attr.relocatable else ([], ".pic.o")

    objects = []
    for source in ctx.files.srcs:
        # A folder each, because nvcc's intermediate files go beside the object.
        folder = "_objs/%s/%s" % (ctx.label.name, source.short_path.removeprefix("../"))
        output = ctx.actions.declare_file("%s/%s%s" % (folder, source.basename, suffix))
        command = device.command(ctx, device, host, output) + flags
        ctx.actions.run(
            executable = command[0],
            arguments = command[1:] + ["-c", source.path, "-o", output.path],
            env = device.env,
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

def clang_command(_ctx, device, host, output):
    """The `command` of clang as a device compiler. By default its symbols hash an absolute path."""
    return [device.clang or host.clang] + host.flags + device.flags + ["-cuid=" + output.short_path]
