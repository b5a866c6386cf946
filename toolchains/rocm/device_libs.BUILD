load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "VERSION")

package(default_visibility = ["@jaxlib_builder//toolchains:rules"])

filegroup(
    name = "bitcode",
    srcs = glob(["lib/amdgcn/bitcode/*.bc"]),
    visibility = ["@hermetic_hip_clang//:__pkg__"],
)

component(
    name = "rocm_device_libs_component",
    license_files = ["licenses/rocm-device-libs/LICENSE.TXT"],
    version = VERSION,
)
