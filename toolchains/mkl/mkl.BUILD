load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "VERSION")

cc_library(
    name = "headers",
    hdrs = glob(["include/*.h"]),
    aspect_hints = [":mkl_component"],
    includes = ["include"],
    visibility = ["@jaxlib_builder//toolchains:rules"],
)

component(
    name = "mkl_component",
    license_files = glob(
        ["licenses/mkl-include/**/license.txt"],
        allow_empty = False,
    ),
    version = VERSION,
)
