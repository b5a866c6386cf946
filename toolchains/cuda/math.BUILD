load("@jaxlib_builder//toolchains:for_repositories.bzl", "PLATFORM", "component")
load(":constants.bzl", "VERSION")

INCLUDE = PLATFORM.cuda_folder + "/include"

cc_library(
    name = "headers",
    hdrs = glob([INCLUDE + "/**"]),
    aspect_hints = [":cuda_math_component"],
    includes = [INCLUDE],
    visibility = ["@jaxlib_builder//toolchains:rules"],
)

component(
    name = "cuda_math_component",
    license_files = glob(["licenses/*/LICENSE"]),
    version = VERSION,
)
