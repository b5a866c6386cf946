"""The targets of one of CUDA's libraries, in the repository that holds its headers."""

load("//toolchains:components.bzl", "component")
load("//toolchains:platform.bzl", "PLATFORM")
load("//toolchains/vendor:trampolines.bzl", "trampolines")
load(":libraries.bzl", "LIBRARIES", "distribution_of", "path_in_pip", "pip_requirements", "repository_of")

visibility("//toolchains/...")

_TARGET = PLATFORM.cuda_folder + "/"
_FROM_PIP = "Install this package's CUDA wheel with its extra [with-cuda], which brings %s, or put CUDA's libraries on LD_LIBRARY_PATH."
_FROM_THE_DRIVER = "Install or update NVIDIA's driver."

def _trampolines(name, library, headers, major, requirement):
    trampolines(
        name = name,
        advice = _FROM_PIP % distribution_of(requirement) if requirement else _FROM_THE_DRIVER,
        explainers = library.explainers,
        failure = library.failure,
        headers = headers,
        libraries = {
            path_in_pip(file, major): [path_in_pip(each, major) for each in loaded]
            for file, loaded in library.files.items()
        },
        link_stubs = native.glob([_TARGET + "lib/stubs/*.so"]) + [Label("@hermetic_cuda//:link_stubs")],
    )

def cuda_library(name, package_versions, cuda_version):
    """Declares the headers and functions of the library that this repository is named for.

    Args:
      name: The target's name.
      package_versions: The version of each conda package in the repository, by its name.
      cuda_version: The CUDA that those were locked for.
    """
    (label,) = [each for each in LIBRARIES if "@" + repository_of(each) == native.repository_name()]
    library, major = LIBRARIES[label], cuda_version.partition(".")[0]
    (package,) = [each for each in package_versions if label.replace("_", "-") in each]
    include = _TARGET + "include" if native.glob([_TARGET + "**"]) else "include"
    headers = native.glob([include + "/" + pattern for pattern in library.headers])
    requirement = pip_requirements(major).get(label)
    if library.files:
        _trampolines("trampolines", library, headers, major, requirement)
    component(
        name = label + "_component",
        license = "LicenseRef-NVIDIA-Proprietary",
        license_files = ["licenses/%s/LICENSE" % package],
        package_url = "conda/" + package,
        requirements = [requirement] if requirement else [],
        version = package_versions[package],
    )
    native.cc_library(
        name = name,
        srcs = ["trampolines"] if library.files else [],
        hdrs = headers,
        aspect_hints = [label + "_component"],
        includes = [include + folder for folder in library.includes],
        linkstatic = True,
        visibility = [Label("//toolchains:rules")],
        deps = [Label("//toolchains/vendor:first_call")] if library.files else [],
    )
