"""The steps of each command that works in a workspace: build, test, bazel and lock updates."""
