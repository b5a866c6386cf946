"""Which GPU vendor a target is compiled for, and how one Bazel run serves both."""

visibility("//toolchains/...")

_ROCM_BRANCH = str(Label(":rocm_branch"))

VENDORS = ["cuda", "rocm"]

def _only_if(conditions, vendor):
    unmet = Label(":configure_with_wheels=jax-%s-plugin" % vendor)
    return select({Label(each): [] for each in conditions} | {"//conditions:default": [unmet]})

def for_gpu(vendor = None):
    """Returns a `target_compatible_with` that skips a target unless it is compiled for `vendor`, or any."""
    return _only_if([":is_" + each for each in ([vendor] if vendor else VENDORS)], vendor or "cuda")

def if_configured(vendor):
    """Returns a `target_compatible_with` that skips a target without `--config=<vendor>`."""
    return _only_if(["//toolchains/%s:is_enabled" % vendor], vendor)

def only_for_cuda():
    """Returns a `target_compatible_with` that skips a target under ROCm, and where no GPU is configured."""
    return select({
        Label(":is_cuda"): [],
        Label(":is_rocm"): [Label("//toolchains/cuda:rocm_lacks_what_this_target_uses")],
        "//conditions:default": [Label(":configure_with_wheels=jax-cuda-plugin")],
    })

def _split_impl(settings, attr):
    common = {"common": settings}
    return common | {"rocm": {_ROCM_BRANCH: True}} if attr.gpu == "rocm" else common

# ROCm's objects always go to an output folder of their own, whether or not CUDA is configured,
# so adding one vendor leaves the other's alone.
split_off_rocm = transition(
    implementation = _split_impl,
    inputs = [_ROCM_BRANCH],
    outputs = [_ROCM_BRANCH],
)

enter_rocm_branch = transition(
    implementation = lambda _settings, attr: {_ROCM_BRANCH: attr.backend == "rocm"},
    inputs = [],
    outputs = [_ROCM_BRANCH],
)
