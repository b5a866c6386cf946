"""Compiles `.cu` files into objects that a `cc_library` can hold."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("//toolchains:components.bzl", "ComponentsInfo")
load("//toolchains/cc:toolchain.bzl", "configure_cc", "use_cc_toolchain")

# A device compiler's ToolchainInfo has:
#   command(ctx, device, host, output)  the compiler and its options, for one source
#   files, env, mnemonic                of that action
#   options                             choices to note in the wheel's build record
_TOOLCHAIN_TYPE = Label(":toolchain_type")

def _host_flags(ctx, cc_toolchain, features, headers):
    """The flags that clang would get for a C++ source of the same target."""
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.cpp_compile,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = cc_toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            include_directories = headers.includes,
            quote_include_directories = headers.quote_includes,
            system_include_directories = depset(
                transitive = [headers.system_includes, headers.external_includes],
            ),
            preprocessor_defines = headers.defines,
            use_pic = True,
        ),
    )

def _response_file(ctx, flags):
    """nvcc splits host flags at commas and hands them to a shell; a file keeps them whole."""
    file = ctx.actions.declare_file(ctx.label.name + ".host_flags")
    quoted = ['"%s"\n' % flag.replace("\\", "\\\\").replace('"', '\\"') for flag in flags]
    ctx.actions.write(file, "".join(quoted))
    return file

def _device_objects_impl(ctx):
    device = ctx.toolchains[_TOOLCHAIN_TYPE]
    cc_toolchain, features = configure_cc(ctx)
    headers = ctx.attr.headers[CcInfo].compilation_context
    flags = _host_flags(ctx, cc_toolchain, features, headers)
    host = struct(
        clang = cc_toolchain.compiler_executable,
        flags = flags,
        flags_file = _response_file(ctx, flags),
    )

    objects = []
    for source in ctx.files.srcs:
        # A folder each, because nvcc's intermediate files go beside the object.
        folder = "_objs/%s/%s" % (ctx.label.name, source.short_path.removeprefix("../"))
        output = ctx.actions.declare_file("%s/%s.pic.o" % (folder, source.basename))
        command = device.command(ctx, device, host, output)
        ctx.actions.run(
            executable = command[0],
            arguments = command[1:] + ["-c", source.path, "-o", output.path],
            env = device.env,
            inputs = depset(
                [source, host.flags_file],
                transitive = [headers.headers, cc_toolchain.all_files, device.files],
            ),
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
        "copts": attr.string_list(),
        "headers": attr.label(providers = [CcInfo]),
        "nvcc_opts": attr.string_list(),
        "srcs": attr.label_list(allow_files = [".cu"]),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain() + [_TOOLCHAIN_TYPE],
)

def clang_command(_ctx, device, host, output):
    """The `command` of clang as a device compiler. By default its symbols hash an absolute path."""
    return [device.clang or host.clang] + host.flags + device.flags + ["-cuid=" + output.short_path]
