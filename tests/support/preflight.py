"""Flags and assertions for the tests of preflight."""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def for_gpus(text):
    return f"--cuda_compute_capabilities={text}"


def variable(name, value):
    return f"--bazel_options=--repo_env={name}={value}"


def assert_refused(done, *texts):
    assert done.status == 2, done.err
    assert all(text in done.err for text in texts), done.err


def assert_warned(done, *texts):
    assert done.status == 0, done.err
    assert all(text in done.err for text in ("warning: ", *texts)), done.err


def assert_quiet(done):
    assert done.status == 0, done.err
    assert "warning" not in done.err
