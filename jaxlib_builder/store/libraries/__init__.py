"""Libraries from conda-forge that a kernel project links: its lock, and Bazel's view of them."""
