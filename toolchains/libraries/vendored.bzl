"""Another project's code that is kept in the workspace."""

load("//toolchains:components.bzl", "component")
load("//toolchains/gpu:gpu_library.bzl", "has_device_code", "host_or_gpu_library")

visibility("//toolchains/...")

def vendored_library(name, version, license, license_files, copts = [], **kwargs):
    """A library that is compiled without warnings, and credited in each wheel that links it.

    Args:
      name: The target's name, and the library's in the SBOM.
      version: The library's version.
      license: An SPDX expression, such as `BSD-3-Clause`.
      license_files: The texts to ship.
      copts: As for `python_extension`.
      **kwargs: Other attributes of `cc_library` or, with device code, of `gpu_library`. Its
        `includes` hold system headers, of which the compiler does not warn either.
    """
    if not license_files:
        fail("%s has no license_files. Name the licence's text, which wheels must carry." % name)
    component(name = name + "_component", version = version, license = license, license_files = license_files)
    kwargs["aspect_hints"] = [name + "_component"] + kwargs.get("aspect_hints", [])
    if has_device_code(kwargs):
        kwargs["nvcc_opts"] = kwargs.get("nvcc_opts", []) + ["--disable-warnings"]
    host_or_gpu_library(name = name, copts = copts + ["-w"], **kwargs)
