load("@jaxlib_builder//toolchains:components.bzl", "component")
load("@jaxlib_builder//toolchains/python:abi.bzl", "limited_api")
load(":constants.bzl", "HERMETIC_PYTHON_VERSION")

NAME = "python" + HERMETIC_PYTHON_VERSION.replace("-ft", "t")

INCLUDE = "include/" + NAME

# Without it nanobind does not declare the module safe, and importing it turns the GIL on.
FREE_THREADED = ["NB_FREE_THREADED"] if HERMETIC_PYTHON_VERSION.endswith("-ft") else []

cc_library(
    name = "headers",
    hdrs = glob(
        [INCLUDE + "/**"],
        allow_empty = False,
    ),
    aspect_hints = [":python_component"],
    defines = FREE_THREADED + select({
        "@jaxlib_builder//toolchains/python:is_stable_abi": limited_api(HERMETIC_PYTHON_VERSION),
        "//conditions:default": [],
    }),
    includes = [INCLUDE],
    visibility = ["//visibility:public"],
)

alias(
    name = "interpreter",
    actual = "bin/" + NAME,
    visibility = ["//visibility:public"],
)

# What the interpreter needs to start, and to compile a source in any encoding.
filegroup(
    name = "parser_files",
    srcs = glob(["lib/%s/%s" % (NAME, pattern) for pattern in [
        "encodings/*.py",
        "lib-dynload/_codecs_*",
        "lib-dynload/_multibytecodec.*",
        "lib-dynload/unicodedata.*",
    ]]),
    visibility = ["//visibility:public"],
)

component(
    name = "python_component",
    license_files = glob(["licenses/python/**"]),
    version = HERMETIC_PYTHON_VERSION,
    visibility = ["//visibility:public"],
)
