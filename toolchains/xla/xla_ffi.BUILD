load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "VERSION")

cc_library(
    name = "ffi",
    hdrs = glob(["site-packages/jaxlib/include/**"]),
    aspect_hints = [":xla_ffi_component"],
    includes = ["site-packages/jaxlib/include"],
    visibility = ["@jaxlib_builder//toolchains:rules"],
)

component(
    name = "xla_ffi_component",
    # The headers are under Apache-2.0, as this project is.
    license_files = ["@jaxlib_builder//:LICENSE"],
    version = VERSION,
)
