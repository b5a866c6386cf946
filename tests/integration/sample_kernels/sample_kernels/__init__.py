from ._loader import register_handlers, target

register_handlers("1")


def call(function):
    """Calls a function of the small library on 21, from a handler."""
    import jax

    result = jax.ShapeDtypeStruct((), "float32")
    return float(jax.ffi.ffi_call(target("call"), result)(function=function))
