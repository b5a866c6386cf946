"""The CUDA device compiler, as a Bazel toolchain."""

switch = rule(implementation = lambda _ctx: [], build_setting = config.bool(flag = True))

def _gencode(capability):
    """`sm_90` is machine code. `compute_90` adds PTX, which later GPUs compile on loading."""
    kind, _, number = capability.partition("_")
    code = "sm_{0}" if kind == "sm" else "[sm_{0},compute_{0}]"
    return ("--generate-code=arch=compute_{0},code=" + code).format(number)

def _nvcc_toolchain_impl(ctx):
    return platform_common.ToolchainInfo(
        nvcc = ctx.file.nvcc,
        files = depset([ctx.file.nvcc, ctx.file.cicc, ctx.file.libdevice] + ctx.files.tools),
        # nvcc.profile would add absolute paths, so what it sets is given here instead.
        flags = [
            "--dont-use-profile",
            "--libdevice-directory=" + ctx.file.libdevice.dirname,
        ] + [_gencode(capability) for capability in ctx.attr.capabilities],
        env = {"PATH": ctx.file.nvcc.dirname + ":" + ctx.file.cicc.dirname},
    )

nvcc_toolchain = rule(
    implementation = _nvcc_toolchain_impl,
    attrs = {
        "capabilities": attr.string_list(allow_empty = False),
        "cicc": attr.label(allow_single_file = True),
        "libdevice": attr.label(allow_single_file = True),
        "nvcc": attr.label(allow_single_file = True),
        "tools": attr.label_list(allow_files = True),
    },
)
