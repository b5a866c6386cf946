load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load("@jaxlib_builder//toolchains:for_repositories.bzl", "hip_toolchain")
load("@local_rocm//:constants.bzl", HIP_VERSION = "VERSION")
load(":constants.bzl", "TF_ROCM_AMDGPU_TARGETS", "VERSION")

package(default_visibility = ["@jaxlib_builder//toolchains:rules"])

hip_toolchain(
    name = "clang",
    bundler = "bin/clang-offload-bundler",
    # The locked one even beside --clang_path: the device libraries are bitcode of its version.
    clang = "@hermetic_clang//:bin/clang",
    device_libs = glob(["lib/amdgcn/bitcode/*.bc"]),
    shared_libraries = glob(["lib/*.so.*"]),
    targets = TF_ROCM_AMDGPU_TARGETS.split(","),
    version = HIP_VERSION,
)

component(
    name = "rocm_device_libs_component",
    license_files = ["licenses/rocm-device-libs/LICENSE.TXT"],
    version = VERSION,
)
