"""The GPUs that a wheel must run on by default."""

from jaxlib_builder.targets.cuda import ARCHITECTURES

_NUMBERS = {int(name) for names in ARCHITECTURES.values() for name in names if name.isdigit()}
# The last stands for a generation that is yet to come.
NVIDIA_GPUS = [f"sm_{number}" for number in (*sorted(_NUMBERS), 130) if number >= 75]
