load("@jaxlib_builder//toolchains:components.bzl", "component")
load(":constants.bzl", "HERMETIC_PYTHON_VERSION")

INCLUDE = "include/python" + HERMETIC_PYTHON_VERSION

cc_library(
    name = "headers",
    hdrs = glob(
        [INCLUDE + "/**"],
        allow_empty = False,
    ),
    aspect_hints = [":python_component"],
    includes = [INCLUDE],
    visibility = ["//visibility:public"],
)

component(
    name = "python_component",
    license_files = glob(["licenses/python/**"]),
    version = HERMETIC_PYTHON_VERSION,
)
