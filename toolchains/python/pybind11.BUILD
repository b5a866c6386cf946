load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "VERSION")

INCLUDE = "site-packages/pybind11/include"

cc_library(
    name = "pybind11",
    hdrs = glob([INCLUDE + "/**"]),
    aspect_hints = [":pybind11_component"],
    includes = [INCLUDE],
    visibility = ["@jaxlib_builder//toolchains:rules"],
    deps = ["@hermetic_python//:headers"],
)

component(
    name = "pybind11_component",
    license = "BSD-3-Clause",
    license_files = glob(
        ["site-packages/pybind11-*/licenses/LICENSE"],
        allow_empty = False,
    ),
    package_url = "pypi/pybind11",
    version = VERSION,
)
