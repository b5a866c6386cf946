"""clang in HIP mode, as a Bazel toolchain."""

load("//toolchains/gpu:device_code.bzl", "clang_command")

visibility("//toolchains/...")

def _hip_toolchain_impl(ctx):
    hip5_files, hip5_flags = [], []
    if ctx.attr.version.startswith("5."):
        hip5_files = [ctx.file._hip5_device_functions]

        # clang's default, version 5, is newer than what ROCm 5.2's runtime loads.
        hip5_flags = ["-include", hip5_files[0].path, "-mcode-object-version=4"]
    return platform_common.ToolchainInfo(
        command = clang_command,
        clang = ctx.file.clang,
        files = depset([ctx.file.bundler] + ctx.files.device_libs + ctx.files.shared_libraries + hip5_files),
        flags = [
            "-xhip",
            # Given these, clang looks for no ROCm on the machine.
            "--rocm-path=" + Label("@local_rocm//:headers").workspace_root,
            "--hip-version=%s.0" % ctx.attr.version,
            "--rocm-device-lib-path=" + ctx.files.device_libs[0].dirname,
            # CUDA compilers include their runtime's header in every source.
            "-include",
            "hip/hip_runtime.h",
        ] + hip5_flags + ["--offload-arch=" + target for target in ctx.attr.targets],
        env = {"PATH": ctx.file.bundler.dirname + ":" + ctx.file.clang.dirname},
        mnemonic = "HipCompile",
        options = {"rocm_amdgpu_targets": ",".join(ctx.attr.targets)},
    )

hip_toolchain = rule(
    implementation = _hip_toolchain_impl,
    attrs = {
        "bundler": attr.label(allow_single_file = True),
        "clang": attr.label(allow_single_file = True),
        "device_libs": attr.label_list(allow_files = True),
        "shared_libraries": attr.label_list(allow_files = True),
        "targets": attr.string_list(allow_empty = False),
        "version": attr.string(doc = "The version of the machine's HIP headers."),
        "_hip5_device_functions": attr.label(default = ":hip5_device_functions.h", allow_single_file = True),
    },
)
