load("@jaxlib_builder//toolchains:components.bzl", "component")
load(":constants.bzl", "HERMETIC_PYTHON_VERSION")

INCLUDE = "include/python" + HERMETIC_PYTHON_VERSION.replace("-ft", "t")

cc_library(
    name = "headers",
    hdrs = glob(
        [INCLUDE + "/**"],
        allow_empty = False,
    ),
    aspect_hints = [":python_component"],
    # Without it nanobind does not declare the module safe, and importing it turns the GIL on.
    defines = ["NB_FREE_THREADED"] if HERMETIC_PYTHON_VERSION.endswith("-ft") else [],
    includes = [INCLUDE],
    visibility = ["//visibility:public"],
)

component(
    name = "python_component",
    license_files = glob(["licenses/python/**"]),
    version = HERMETIC_PYTHON_VERSION,
)
