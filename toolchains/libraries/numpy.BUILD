load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "VERSION")

INCLUDE = "site-packages/numpy/_core/include"

cc_library(
    name = "headers",
    hdrs = glob([INCLUDE + "/**"]),
    aspect_hints = [":numpy_component"],
    includes = [INCLUDE],
    visibility = ["@jaxlib_builder//toolchains:rules"],
    deps = ["@hermetic_python//:headers"],
)

component(
    name = "numpy_component",
    license = "BSD-3-Clause",
    license_files = ["site-packages/numpy-%s.dist-info/licenses/LICENSE.txt" % VERSION],
    package_url = "pypi/numpy",
    version = VERSION,
)
