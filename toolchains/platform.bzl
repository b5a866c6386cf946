"""The platform that the toolchains are locked for, under each name that a tool has for it."""

visibility("//toolchains/...")

# As LOCKED_PLATFORM in jaxlib_builder/targets/platform.py.
PLATFORM = struct(
    machine = "x86_64",
    bazel_cpu = "k8",
    conda_subdir = "linux-64",
    conda_triple = "x86_64-conda-linux-gnu",
    constraints = ["@platforms//cpu:x86_64", "@platforms//os:linux"],
    cuda_folder = "targets/x86_64-linux",
    triple = "x86_64-linux-gnu",
)
