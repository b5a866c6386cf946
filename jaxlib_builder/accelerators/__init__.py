"""What each kind of processor needs: versions, architectures and Bazel configs."""
