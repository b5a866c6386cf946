"""The headers of the machine's ROCm. Only its own folders are staged: the prefix may be /usr."""

load("//toolchains:staging.bzl", "ATTRS", "defined_in", "license_in", "stage")

visibility("//toolchains/...")

_MATH_HEADERS = ["hipblas/hipblas.h", "hipsolver/hipsolver.h"]

# The folders of those headers, and of what they include in any ROCm version.
_MATH_FOLDERS = ["hipblas", "hipblas-common", "hipsolver", "hipsparse"]

# As in workspaces/kernels/rocm.py, which names the wheel beforehand.
_VERSION_FILES = [".info/version", "core/.info/version"]

def _runtime_functions(header):
    """Returns each name in a header that may be a HIP function. Unused stubs are not linked."""
    names = {}
    for line in header.splitlines():
        words = [word for word in line.partition("(")[0].replace("*", " ").split(" ") if word]
        declares = "(" in line and "hipError_t" in words[:-1]
        renames = words[:1] == ["#define"] and len(words) == 3  # hipX to hipXR0600.
        if (declares or renames) and words[-1].lstrip("_").startswith("hip") and words[-1].replace("_", "").isalnum():
            names[words[-1]] = None
    return sorted(names)

def _link_math_headers(ctx, include):
    for header in _MATH_HEADERS:
        ctx.watch(include.get_child(header))  # Installing it later must be noticed.
    if all([include.get_child(header).exists for header in _MATH_HEADERS]):
        for folder in _MATH_FOLDERS:
            if include.get_child(folder).exists:
                ctx.symlink(include.get_child(folder), "include/" + folder)

def _rocm_version(ctx, root):
    """Returns ROCm's major and minor version, or None for a distribution's packages, which omit it."""
    for file in [root.get_child(name) for name in _VERSION_FILES]:
        ctx.watch(file)
        parts = ctx.read(file).strip().split(".")[:2] if file.exists else []
        if len(parts) == 2 and all([part.isdigit() for part in parts]):
            return ".".join(parts)
    return None

def _stage_headers(ctx, root):
    include = root.get_child("include")
    ctx.symlink(include.get_child("hip"), "include/hip")
    _link_math_headers(ctx, include)

    api = ctx.read(include.get_child("hip/hip_runtime_api.h"))
    ctx.file("LICENSE", license_in(api))
    stubs = ["JAXLIB_BUILDER_FORWARD(%s)\n" % name for name in _runtime_functions(api)]
    ctx.file("include/hip_runtime_functions.inc", "".join(stubs))

    version = ctx.read(include.get_child("hip/hip_version.h"))
    hip = ".".join([defined_in(version, "HIP_VERSION_" + part) for part in ("MAJOR", "MINOR")])
    return {"HIP_VERSION": hip, "VERSION": _rocm_version(ctx, root) or hip}

rocm_repository = repository_rule(lambda ctx: stage(ctx, _stage_headers), attrs = ATTRS)
