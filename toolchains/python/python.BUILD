load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load("@jaxlib_builder//toolchains:for_repositories.bzl", "is_free_threaded", "limited_api", "short_name")
load(":constants.bzl", "HERMETIC_PYTHON_VERSION")

NAME = "python" + short_name(HERMETIC_PYTHON_VERSION)

INCLUDE = "include/" + NAME

# Without it nanobind does not declare the module safe, and importing it turns the GIL on.
FREE_THREADED = ["NB_FREE_THREADED"] if is_free_threaded(HERMETIC_PYTHON_VERSION) else []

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
    visibility = ["@jaxlib_builder//toolchains:rules"],
)

# What the interpreter needs to start with -Wignore, and to compile a source in any encoding.
filegroup(
    name = "parser_files",
    srcs = glob(["lib/%s/%s" % (NAME, pattern) for pattern in [
        "*warnings.py",
        "encodings/*.py",
        "lib-dynload/_codecs_*",
        "lib-dynload/_multibytecodec.*",
        "lib-dynload/unicodedata.*",
    ]]),
    visibility = ["@jaxlib_builder//toolchains:rules"],
)

component(
    name = "python_component",
    license_files = glob(["licenses/python/**"]),
    version = HERMETIC_PYTHON_VERSION,
    visibility = ["@jaxlib_builder//toolchains:rules"],
)
