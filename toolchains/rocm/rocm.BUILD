load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "HIP_VERSION", "VERSION")

package(default_visibility = ["@jaxlib_builder//toolchains:rules"])

HEADERS = glob(["include/hip/**"]) + ["include/hip_runtime_functions.inc"]

MATH_HEADERS = glob(
    ["include/**"],
    exclude = HEADERS,
)

cc_library(
    name = "headers",
    hdrs = HEADERS,
    aspect_hints = [":rocm_component"],
    defines = [
        "JAXLIB_BUILDER_ROCM",
        "__HIP_PLATFORM_AMD__",
    ],
    includes = ["include"],
)

cc_library(
    name = "math_headers",
    hdrs = MATH_HEADERS,
    deps = [":headers"],
)

filegroup(
    name = "math_header_files",
    srcs = MATH_HEADERS,
)

component(
    name = "rocm_component",
    license_files = ["LICENSE"],
    options = {
        "hip_version": HIP_VERSION,
        "rocm_math_headers": "present" if MATH_HEADERS else "missing",
    },
    plugin = "rocm" + VERSION.partition(".")[0],
    version = VERSION,
)
