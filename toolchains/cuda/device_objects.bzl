"""Compiles `.cu` files into objects that a `cc_library` can hold."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("//toolchains/cc:toolchain.bzl", "configure_cc", "use_cc_toolchain")

_TOOLCHAIN_TYPE = Label("//toolchains/cuda:toolchain_type")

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
    cuda = ctx.toolchains[_TOOLCHAIN_TYPE]
    cc_toolchain, features = configure_cc(ctx)
    headers = ctx.attr.headers[CcInfo].compilation_context
    host_flags = _host_flags(ctx, cc_toolchain, features, headers)
    host_flags_file = _response_file(ctx, host_flags)
    standard = [flag for flag in host_flags if flag.startswith("-std=")][-1].replace("gnu", "c")

    objects = []
    for source in ctx.files.srcs:
        # A folder each, because nvcc's intermediate files go beside the object.
        folder = "_objs/%s/%s" % (ctx.label.name, source.short_path.removeprefix("../"))
        output = ctx.actions.declare_file("%s/%s.pic.o" % (folder, source.basename))
        args = ctx.actions.args()
        args.add_all(cuda.flags)
        args.add("--compiler-bindir=" + cc_toolchain.compiler_executable)
        args.add("--compiler-options=@" + host_flags_file.path)
        args.add(standard)

        # Otherwise nvcc warns, and compiles a kernel that calls a host function to nothing.
        args.add("--Werror=cross-execution-space-call")

        # By default nvcc puts its process id and random numbers into symbol names.
        args.add_all(["--objdir-as-tempdir", "--keep", "--keep-dir=" + output.dirname])
        args.add("--frandom-seed=" + source.short_path)
        args.add_all(ctx.attr.nvcc_opts)
        args.add_all(["-c", source, "-o", output])
        ctx.actions.run(
            executable = cuda.nvcc,
            arguments = [args],
            env = cuda.env,
            inputs = depset(
                [source, host_flags_file],
                transitive = [headers.headers, cc_toolchain.all_files, cuda.files],
            ),
            outputs = [output],
            mnemonic = "CudaCompile",
            progress_message = "Compiling " + source.short_path,
            toolchain = _TOOLCHAIN_TYPE,
        )
        objects.append(output)
    return DefaultInfo(files = depset(objects))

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
