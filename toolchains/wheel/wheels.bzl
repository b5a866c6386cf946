"""A project's whole set of wheels, from its two libraries of handlers."""

load("//toolchains/gpu:vendors.bzl", "VENDORS")
load("//toolchains/python:extension.bzl", "kernel_extension")
load(":wheel.bzl", "kernel_wheel")

def kernel_wheels(
        name,
        project,
        srcs,
        cpu,
        gpu = [],
        plugins = [],
        project_files = [],
        linkopts = [],
        **kwargs):
    """The wheels `<name>_cpu` and, with GPU handlers, `<name>_cuda` and `<name>_rocm`.

    Args:
      name: The start of each target's name.
      project: As for `kernel_wheel`.
      srcs: The files of the import package, which go into the CPU wheel.
      cpu: The `cc_library` targets with the CPU handlers.
      gpu: The `gpu_library` targets with the GPU handlers.
      plugins: As for `kernel_wheel`.
      project_files: As for `kernel_wheel`.
      linkopts: As for `kernel_extension`.
      **kwargs: Attributes common to all rules, such as `visibility` and `tags`.
    """
    for vendor in [None] + (VENDORS if gpu else []):
        wheel = "%s_%s" % (name, vendor or "cpu")
        kernel_extension(
            name = wheel + "_extension",
            deps = (gpu if vendor else cpu) + [Label("//plugins/runtime:module")],
            gpu = vendor,
            linkopts = linkopts,
            **kwargs
        )
        kernel_wheel(
            name = wheel,
            srcs = [] if vendor else srcs,
            extension = wheel + "_extension",
            plugins = [] if vendor else plugins,
            project = project,
            project_files = project_files,
            **kwargs
        )
