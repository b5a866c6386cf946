load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load("@jaxlib_builder//toolchains:for_repositories.bzl", "clang_cuda_toolchain", "nvcc_linker", "nvcc_toolchain")
load(":constants.bzl", "HAS_NEWER_CLANG", "HERMETIC_CUDA_COMPUTE_CAPABILITIES", "LICENSES", "VERSION")

package(default_visibility = ["@jaxlib_builder//toolchains:rules"])

CAPABILITIES = HERMETIC_CUDA_COMPUTE_CAPABILITIES.split(",")

ASSEMBLERS = [
    "bin/fatbinary",
    "bin/ptxas",
]

LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"

LINKER = [
    "bin/crt/link.stub",
    "bin/fatbinary",
    "bin/nvcc",
    "bin/nvlink",
    "lib/libcudadevrt.a",
]

nvcc_linker(
    name = "linker",
    capabilities = CAPABILITIES,
    files = LINKER if glob(LINKER) == LINKER else [],
    runtime = ":runtime",
)

nvcc_toolchain(
    name = "nvcc",
    capabilities = CAPABILITIES,
    cicc = "nvvm/bin/cicc",
    libdevice = LIBDEVICE,
    linker = ":linker",
    nvcc = "bin/nvcc",
    takes_seed = [int(part) for part in VERSION.split(".")] >= [
        12,
        9,
    ],
    tools = ASSEMBLERS + ["bin/cudafe++"],
)

clang_cuda_toolchain(
    name = "clang",
    capabilities = CAPABILITIES,
    linker = ":linker",
    newer_clang = ["@hermetic_cuda_clang//:files"] if HAS_NEWER_CLANG else [],
    tools = ASSEMBLERS + [
        LIBDEVICE,
        "lib/libcudart_static.a",  # clang before 17 wants a lib folder.
        "stand_ins/curand_mtgp32_kernel.h",
    ],
)

# The static runtime opens the driver on first use, so the extension loads without one.
cc_library(
    name = "runtime",
    srcs = ["lib/libcudart_static.a"],
    hdrs = glob(["include/**"]),
    aspect_hints = [":cuda_component"],
    defines = ["JAXLIB_BUILDER_CUDA"],
    includes = [
        "include",
        "include/cccl",  # Thrust, CUB and libcu++, from CUDA 13.
    ],
    linkopts = [
        "-ldl",
        "-lrt",
    ],
    linkstatic = True,
)

# A local toolkit's libraries may have functions that the locked ones lack.
filegroup(
    name = "link_stubs",
    visibility = ["//visibility:public"],
    srcs = glob(["link_stubs/*.so"]),
)

component(
    name = "cuda_component",
    license_files = LICENSES,
    options = {"cuda_compute_capabilities": HERMETIC_CUDA_COMPUTE_CAPABILITIES},
    plugin = "cuda" + VERSION.partition(".")[0],
    version = VERSION,
)
