"""What a wheel is built for: a platform, a Python and an accelerator, each with its tables."""
