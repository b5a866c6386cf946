"""A project's whole set of wheels."""

load("//toolchains/gpu:probe.bzl", "device_code_probe")
load("//toolchains/gpu:vendors.bzl", "VENDORS", "if_configured")
load("//toolchains/python:extension.bzl", "kernel_extension")
load(":wheel.bzl", "kernel_wheel")

visibility("//toolchains/...")

_DEFAULT = "//conditions:default"

# Every project's globs take .cc, .cpp and .cu, so one of those is left out only on purpose.
_RARER_SUFFIXES = ["C", "CC", "CPP", "CU", "CXX", "S", "asm", "c", "c++", "cp", "cppm", "cxx", "f", "f90", "F90", "hip", "ixx", "s"]

def _refuse_uncompiled_sources():
    """Fails for a source under kernels/ that no target names: the wheels would lack its handlers."""
    found = native.glob(["kernels/**/*." + suffix for suffix in _RARER_SUFFIXES], allow_empty = True)

    # As text, since a select() cannot be looked into.
    named = str([dict(rule) for rule in native.existing_rules().values()]) if found else ""
    missed = [path for path in found if ':%s"' % path not in named]
    if missed:
        fail("Nothing compiles %s. Add each to the `srcs` of a library above kernel_wheels, or to its `device_srcs` for device code, or move it out of kernels/." % ", ".join(missed))

def _split_extensions(name, extensions, testonly):
    """Returns two `select()`s: the extensions without device code, and those with it."""
    on_host, on_device = [], []
    for index, extension in enumerate(extensions):
        condition = "%s_%d_has_device_code" % (name, index)
        device_code_probe(condition, extensions, [index], testonly)
        on_host += select({condition: [], _DEFAULT: [extension]})
        on_device += select({condition: [extension], _DEFAULT: []})
    return on_host, on_device

def _only_with_device_code(name, extensions, testonly):
    """Returns a `target_compatible_with` that skips a plugin which would be empty."""
    condition = name + "_has_device_code"
    device_code_probe(condition, extensions, list(range(len(extensions))), testonly)
    return select({condition: [], _DEFAULT: [Label("//toolchains/gpu:no_extension_has_device_code")]})

def kernel_wheels(
        name,
        project,
        srcs = [],
        cpu = None,
        gpu = [],
        plugins = [],
        project_files = [],
        linkopts = [],
        extensions = [],
        **kwargs):
    """The wheels `<name>_cpu` and, with device code, `<name>_cuda` and `<name>_rocm`.

    Args:
      name: The start of each target's name.
      project: As for `kernel_wheel`.
      srcs: As for `kernel_wheel`. They go into the CPU wheel.
      cpu: The `cc_library` targets with CPU handlers for our runtime.
      gpu: The `gpu_library` targets with GPU handlers for our runtime.
      plugins: As for `kernel_wheel`.
      project_files: As for `kernel_wheel`.
      linkopts: As for `kernel_extension`.
      extensions: Targets of `python_extension` and `ctypes_library`. Those with device code go
        into the plugins, and the others into the CPU wheel.
      **kwargs: Attributes common to all rules, such as `visibility` and `tags`.
    """
    if cpu == [] and not gpu:
        fail("`cpu` of %s is empty, so its wheel would have no handler. Name their libraries, or leave it out." % name)
    if cpu or gpu:
        _refuse_uncompiled_sources()
    testonly = kwargs.get("testonly")
    on_host, on_device = _split_extensions(name, extensions, testonly)
    needs = [] if gpu else _only_with_device_code(name, extensions, testonly)
    for vendor in [None] + VENDORS:
        wheel = "%s_%s" % (name, vendor or "cpu")

        # The CPU wheel's runtime is what registers a plugin's handlers.
        has_runtime = gpu or (cpu != None and not vendor)
        if has_runtime:
            kernel_extension(
                name = wheel + "_extension",
                deps = (gpu if vendor else cpu or []) + [Label("//plugins/runtime:module")],
                gpu = vendor,
                linkopts = linkopts,
                **kwargs
            )
        compatible = kwargs.get("target_compatible_with", []) + (if_configured(vendor) + needs if vendor else [])
        kernel_wheel(
            name = wheel,
            srcs = [] if vendor else srcs,
            backend = vendor or "cpu",
            extension = wheel + "_extension" if has_runtime else None,
            extensions = on_device if vendor else on_host,
            plugins = [] if vendor else plugins,
            project = project,
            project_files = project_files,
            **(kwargs | {"target_compatible_with": compatible})
        )
