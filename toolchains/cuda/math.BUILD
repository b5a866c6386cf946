load("@jaxlib_builder//toolchains:components.bzl", "component")
load(":constants.bzl", "VERSION")

INCLUDE = "targets/x86_64-linux/include"

# NVIDIA's pip packages. From CUDA 13 their names no longer hold its version.
REQUIREMENTS = {
    "12": [
        "nvidia-cublas-cu12>=12.1.3.1",
        "nvidia-cusolver-cu12>=11.4.5.107",
    ],
    "13": [
        "nvidia-cublas>=13,<14",
        "nvidia-cusolver>=12,<13",
    ],
}

cc_library(
    name = "headers",
    hdrs = glob([INCLUDE + "/**"]),
    aspect_hints = [":cuda_math_component"],
    includes = [INCLUDE],
    visibility = ["//visibility:public"],
)

component(
    name = "cuda_math_component",
    license_files = glob(["licenses/*/LICENSE"]),
    requirements = REQUIREMENTS[VERSION.partition(".")[0]],
    version = VERSION,
)
