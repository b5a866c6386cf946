"""clang in HIP mode, as a Bazel toolchain."""

load("//toolchains/gpu:device_code.bzl", "clang_command")

visibility("//toolchains/...")

def _code_object_version(is_hip5, targets):
    """Returns the newest format that every release of this HIP loads, unless a target needs more."""
    if any(["-generic" in target for target in targets]):
        return 6
    return 4 if is_hip5 else 5

def _hip_toolchain_impl(ctx):
    is_hip5 = ctx.attr.hip_version.startswith("5.")
    hip5_files = [ctx.file._hip5_device_functions] if is_hip5 else []
    hip5_flags = ["-include", hip5_files[0].path] if is_hip5 else []
    return platform_common.ToolchainInfo(
        command = clang_command,
        clang = ctx.file.clang,
        files = depset([ctx.file.clang, ctx.file.objcopy] + ctx.files.tools + ctx.files.device_libs + hip5_files),
        flags = [
            "-xhip",
            # Given these, clang looks for no ROCm on the machine.
            "--rocm-path=" + Label("@local_rocm//:headers").workspace_root,
            "--hip-version=%s.0" % ctx.attr.hip_version,
            "--rocm-device-lib-path=" + ctx.files.device_libs[0].dirname,
            "-mcode-object-version=%d" % _code_object_version(is_hip5, ctx.attr.targets),
            # CUDA compilers include their runtime's header in every source.
            "-include",
            "hip/hip_runtime.h",
        ] + hip5_flags + ["--offload-arch=" + target for target in ctx.attr.targets],
        env = {"PATH": ctx.file.clang.dirname + ":" + ctx.file.objcopy.dirname},
        mnemonic = "HipCompile",
        options = {"rocm_amdgpu_targets": ",".join(ctx.attr.targets)},
    )

hip_toolchain = rule(
    implementation = _hip_toolchain_impl,
    attrs = {
        "clang": attr.label(allow_single_file = True),
        "device_libs": attr.label_list(allow_files = True),
        "hip_version": attr.string(doc = "The version of the machine's HIP headers."),
        "objcopy": attr.label(doc = "The bundler looks for it on PATH.", allow_single_file = True),
        "targets": attr.string_list(allow_empty = False),
        "tools": attr.label_list(doc = "What clang needs to run.", allow_files = True),
        "_hip5_device_functions": attr.label(default = ":hip5_device_functions.h", allow_single_file = True),
    },
)
