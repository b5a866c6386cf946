load("@jaxlib_builder//toolchains:components.bzl", "component")
load("@jaxlib_builder//toolchains/rocm:toolchain.bzl", "hip_toolchain")
load(":constants.bzl", "TF_ROCM_AMDGPU_TARGETS", "VERSION")

package(default_visibility = ["//visibility:public"])

hip_toolchain(
    name = "clang",
    bundler = "bin/clang-offload-bundler",
    # The locked one even beside --clang_path: the device libraries are bitcode of its version.
    clang = "@hermetic_clang//:bin/clang",
    device_libs = glob(["lib/amdgcn/bitcode/*.bc"]),
    shared_libraries = glob(["lib/*.so.*"]),
    targets = TF_ROCM_AMDGPU_TARGETS.split(","),
)

component(
    name = "rocm_device_libs_component",
    license_files = ["licenses/rocm-device-libs/LICENSE.TXT"],
    version = VERSION,
)
