load(":constants.bzl", "VERSION")

package(default_visibility = ["@jaxlib_builder//toolchains:rules"])

STDLIB = "lib/python" + VERSION

alias(
    name = "python",
    actual = "bin/python" + VERSION,
)

filegroup(
    name = "pure_python",
    srcs = glob([
        "site-packages/packaging/**/*.py",
        "site-packages/pyproject_metadata/**/*.py",
    ]),
)

filegroup(
    name = "files",
    srcs = glob(
        [
            "lib/libbz2.so.*",
            "lib/libcrypto.so.*",
            "lib/libffi.so.*",
            "lib/liblzma.so.*",
            "lib/libz.so.*",
            "site-packages/**",
            STDLIB + "/**",
        ],
        exclude = [STDLIB + "/%s/**" % unused for unused in [
            "asyncio",
            "config-*",
            "curses",
            "dbm",
            "ensurepip",
            "http",
            "idlelib",
            "lib2to3",
            "multiprocessing",
            "pydoc_data",
            "site-packages",
            "sqlite3",
            "test",
            "tkinter",
            "turtledemo",
            "unittest",
            "venv",
            "wsgiref",
            "xml",
            "xmlrpc",
        ]],
    ),
)
