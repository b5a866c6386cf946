"""The CUDA device compilers, as Bazel toolchains.

A capability `sm_90` is machine code. `compute_90` adds PTX, which later GPUs compile on loading.
"""

load("//toolchains/gpu:device_code.bzl", "clang_command")
load("//toolchains/symbols:symbols.bzl", "asks_for_lines")

visibility("//toolchains/...")

_PTXAS_ATTRS = {"_ptxas_wrapper": attr.label(default = ":ptxas.sh.in", allow_single_file = True)}

def _reproducible_ptxas(ctx):
    wrapper = ctx.actions.declare_file(ctx.label.name + ".wrappers/ptxas")
    ctx.actions.expand_template(
        template = ctx.file._ptxas_wrapper,
        output = wrapper,
        substitutions = {"@PTXAS@": ctx.label.workspace_root + "/bin/ptxas"},
        is_executable = True,
    )
    return wrapper

def _gencode(capability):
    kind, _, number = capability.partition("_")
    code = "sm_{0}" if kind == "sm" else "[sm_{0},compute_{0}]"
    return ("--generate-code=arch=compute_{0},code=" + code).format(number)

def _nvcc_flags(capabilities):
    return [
        # nvcc.profile would add absolute paths, so what it sets is given here instead.
        "--dont-use-profile",
        # jaxlib-builder has already checked the host compiler's version.
        "--allow-unsupported-compiler",
    ] + [_gencode(capability) for capability in capabilities]

def _nvcc(tool, host, output):
    standard = [flag for flag in host.flags if flag.startswith("-std=")][-1].replace("gnu", "c")
    return [tool.nvcc] + tool.flags + [
        "--compiler-bindir=" + host.clang,
        "--compiler-options=@" + host.flags_file.path,
        standard,
        # By default nvcc puts its process id and random numbers into symbol names.
        "--objdir-as-tempdir",
        "--keep",
        "--keep-dir=" + output.dirname,
    ]

def _nvcc_command(ctx, device, host, output):
    seed = ["--frandom-seed=" + output.short_path] if device.takes_seed else []

    # Names in anonymous namespaces and in relocatable code hash this path, by default an absolute one.
    path = "".join([each if each.isalnum() or each in "./" else "_" for each in output.short_path.elems()])
    origin = ["-X%s=--orig_src_path_name,%s" % (stage, path) for stage in ("cicc", "cudafe")]
    has_full_debug = "-G" in ctx.attr.nvcc_opts or "--device-debug" in ctx.attr.nvcc_opts
    lines = ["--generate-line-info"] if asks_for_lines(host.flags) and not has_full_debug else []
    return _nvcc(device, host, output) + seed + origin + lines + ctx.attr.nvcc_opts

def _nvcc_linker_impl(ctx):
    files = {file.basename: file for file in ctx.files.files}
    if not files:
        return platform_common.ToolchainInfo(linker = None)
    nvcc, device_runtime = files["nvcc"], files["libcudadevrt.a"]
    return platform_common.ToolchainInfo(linker = struct(
        command = _nvcc,
        nvcc = nvcc,
        flags = _nvcc_flags(ctx.attr.capabilities) + ["--device-link", "--library-path=" + device_runtime.dirname],
        files = depset(ctx.files.files),
        env = {"PATH": nvcc.dirname},
        headers = ctx.attr.runtime[CcInfo].compilation_context,
        libraries = [device_runtime],
    ))

nvcc_linker = rule(
    doc = "Links relocatable device code, whichever compiler made it.",
    implementation = _nvcc_linker_impl,
    attrs = {
        "capabilities": attr.string_list(allow_empty = False),
        "files": attr.label_list(doc = "Empty if the toolkit lacks any.", allow_files = True),
        "runtime": attr.label(providers = [CcInfo]),
    },
)

def _nvcc_toolchain_impl(ctx):
    ptxas = _reproducible_ptxas(ctx)
    return platform_common.ToolchainInfo(
        command = _nvcc_command,
        nvcc = ctx.file.nvcc,
        takes_seed = ctx.attr.takes_seed,
        files = depset([ctx.file.nvcc, ctx.file.cicc, ctx.file.libdevice, ptxas] + ctx.files.tools),
        flags = _nvcc_flags(ctx.attr.capabilities) + [
            "--x=cu",
            "--libdevice-directory=" + ctx.file.libdevice.dirname,
            # Otherwise nvcc warns, and compiles a kernel that calls a host function to nothing.
            "--Werror=cross-execution-space-call",
            # clang allows both by default.
            "--extended-lambda",
            "--expt-relaxed-constexpr",
        ],
        relocatable_flags = ["--relocatable-device-code=true"],
        linker = ctx.attr.linker[platform_common.ToolchainInfo].linker,
        env = {"PATH": ":".join([ptxas.dirname, ctx.file.nvcc.dirname, ctx.file.cicc.dirname])},
        mnemonic = "CudaCompile",
        options = {"cuda_compiler": "nvcc"},
    )

nvcc_toolchain = rule(
    implementation = _nvcc_toolchain_impl,
    attrs = _PTXAS_ATTRS | {
        "capabilities": attr.string_list(allow_empty = False),
        "cicc": attr.label(allow_single_file = True),
        "libdevice": attr.label(allow_single_file = True),
        "linker": attr.label(),
        "nvcc": attr.label(allow_single_file = True),
        "takes_seed": attr.bool(doc = "Whether nvcc has --frandom-seed."),
        "tools": attr.label_list(allow_files = True),
    },
)

def _clang_cuda_toolchain_impl(ctx):
    root, ptxas = ctx.label.workspace_root, _reproducible_ptxas(ctx)
    flags = [
        "-xcuda",
        "--cuda-path=" + root,
        "--ptxas-path=" + ptxas.path,
        "-idirafter" + root + "/stand_ins",
        "-Wno-unknown-cuda-version",
        "-D_NV_RSQRT_SPECIFIER=",  # CUDA 13.2 defines it in a header that clang skips.
        "--no-cuda-include-ptx=all",
    ]
    for capability in ctx.attr.capabilities:
        kind, _, number = capability.partition("_")
        flags.append("--cuda-gpu-arch=sm_" + number)
        if kind == "compute":
            flags.append("--cuda-include-ptx=sm_" + number)
    return platform_common.ToolchainInfo(
        command = clang_command,
        clang = ([f for f in ctx.files.newer_clang if f.dirname.endswith("/bin")] or [None])[0],
        files = depset([ptxas] + ctx.files.tools + ctx.files.newer_clang),
        flags = flags,
        # The objects of clang's new offload driver are for its own linker wrapper, not for nvlink.
        relocatable_flags = ["-fgpu-rdc", "--no-offload-new-driver"],
        linker = ctx.attr.linker[platform_common.ToolchainInfo].linker,
        env = {},
        mnemonic = "CudaCompile",
        options = {"cuda_compiler": "clang"},
    )

clang_cuda_toolchain = rule(
    implementation = _clang_cuda_toolchain_impl,
    attrs = _PTXAS_ATTRS | {
        "capabilities": attr.string_list(allow_empty = False),
        "linker": attr.label(),
        "newer_clang": attr.label_list(doc = "A clang's files, to use in place of the host's."),
        "tools": attr.label_list(allow_files = True),
    },
)
