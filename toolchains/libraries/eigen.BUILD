load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "VERSION")

cc_library(
    name = "eigen",
    hdrs = glob(["include/eigen3/**"]),
    aspect_hints = [":eigen_component"],
    includes = ["include/eigen3"],
    visibility = ["@jaxlib_builder//toolchains:rules"],
)

component(
    name = "eigen_component",
    license = "MPL-2.0",
    license_files = ["licenses/eigen/COPYING.MPL2"],
    package_url = "conda/eigen",
    version = VERSION,
)
