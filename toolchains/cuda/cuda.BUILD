load("@jaxlib_builder//toolchains:components.bzl", "component")
load("@jaxlib_builder//toolchains/cuda:toolchain.bzl", "nvcc_toolchain")
load(":constants.bzl", "HERMETIC_CUDA_COMPUTE_CAPABILITIES", "VERSION")

package(default_visibility = ["//visibility:public"])

TARGET = "targets/x86_64-linux"

nvcc_toolchain(
    name = "nvcc",
    capabilities = HERMETIC_CUDA_COMPUTE_CAPABILITIES.split(","),
    cicc = "nvvm/bin/cicc",
    libdevice = "nvvm/libdevice/libdevice.10.bc",
    nvcc = "bin/nvcc",
    tools = [
        "bin/cudafe++",
        "bin/fatbinary",
        "bin/ptxas",
    ],
)

# The static runtime opens the driver on first use, so the extension loads without one.
cc_library(
    name = "runtime",
    srcs = [TARGET + "/lib/libcudart_static.a"],
    hdrs = glob([TARGET + "/include/**"]),
    aspect_hints = [":cuda_component"],
    defines = ["JAXLIB_BUILDER_CUDA"],
    includes = [TARGET + "/include"],
    linkopts = [
        "-ldl",
        "-lrt",
    ],
    linkstatic = True,
)

component(
    name = "cuda_component",
    license_files = [
        "licenses/cccl/LICENSE",
        "licenses/cuda-cudart-static_linux-64/LICENSE",
    ],
    options = {"cuda_compute_capabilities": HERMETIC_CUDA_COMPUTE_CAPABILITIES},
    plugin = "cuda" + VERSION.partition(".")[0],
    version = VERSION,
)
