load("@jaxlib_builder//toolchains:for_repositories.bzl", "hip_toolchain")
load("@local_rocm//:constants.bzl", "HIP_VERSION")
load(":constants.bzl", "TF_ROCM_AMDGPU_TARGETS", "VERSION")

# It is used even beside --clang_path, as an older clang cannot read the device libraries.
hip_toolchain(
    name = "clang",
    clang = "bin/clang-" + VERSION.partition(".")[0],
    device_libs = ["@hermetic_rocm_device_libs//:bitcode"],
    hip_version = HIP_VERSION,
    objcopy = "@hermetic_clang//:bin/llvm-objcopy",
    targets = TF_ROCM_AMDGPU_TARGETS.split(","),
    tools = [
        "bin/clang-offload-bundler",
        "bin/lld",
    ] + glob([
        "lib/*.so.*",
        "lib/clang/*/include/**",
    ]),
    visibility = ["@jaxlib_builder//toolchains:rules"],
)
