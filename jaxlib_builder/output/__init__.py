"""Takes what Bazel made, and publishes it in the output folder."""
