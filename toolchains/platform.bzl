"""The platforms that wheels are built on and for, under each name that a tool has for them."""

visibility("//toolchains/...")

def _linux(machine, **names):
    return struct(
        machine = machine,
        conda_triple = machine + "-conda-linux-gnu",
        constraints = ["@platforms//cpu:" + machine, "@platforms//os:linux"],
        triple = machine + "-linux-gnu",
        **names
    )

# As KERNEL_PLATFORMS in jaxlib_builder/targets/platform.py.
PLATFORMS = {
    "x86_64": _linux("x86_64", bazel_cpu = "k8", conda_subdir = "linux-64", cuda_folder = "targets/x86_64-linux"),
    "aarch64": _linux("aarch64", bazel_cpu = "aarch64", conda_subdir = "linux-aarch64", cuda_folder = "targets/sbsa-linux"),
}

# The platform whose packages supply what is the same for every target, such as CUDA's headers.
PLATFORM = PLATFORMS["x86_64"]

def host_of(repository_ctx):
    """Returns the platform that Bazel runs on."""
    return PLATFORMS[{"amd64": "x86_64"}.get(repository_ctx.os.arch, repository_ctx.os.arch)]

def target_of(repository_ctx):
    """Returns the platform that the wheels are for."""
    machine = repository_ctx.getenv("HERMETIC_TARGET_CPU")
    return PLATFORMS[machine] if machine else host_of(repository_ctx)

def platform_of(cc_toolchain):
    """Returns the platform that a C++ toolchain compiles for."""
    return PLATFORMS[cc_toolchain.target_gnu_system_name.partition("-")[0]]
