"""The loader's `batched_call`, as a kernel's author uses it."""

import jax
import jax.export
import numpy as np
import pytest

from jaxlib_kernels._loader import batched_call

R, W = np.eye(2) * 3, np.array([4.0, 0])
UPDATED = [[5, 0], [0, 3]]


def update(signature="(n,n),(n)->(n,n)", **options):
    return batched_call("cholesky_update", signature, **options)


@pytest.mark.parametrize("signature", [" (n, n), (n,) -> (n, n)", "(2,2),(2)->(2,2)"])
def test_a_signature_may_hold_spaces_and_numbers(signature):
    np.testing.assert_allclose(update(signature)(R, W), UPDATED)


@pytest.mark.parametrize("context", [jax.disable_jit, lambda: jax.debug_nans(True)])
def test_it_runs_in_jaxs_debugging_modes(context):
    with context():
        np.testing.assert_allclose(update()(R, np.array([W, W])), [UPDATED] * 2)


def test_it_promotes_no_type_or_rank_implicitly():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        np.testing.assert_allclose(update()(R, np.array([W] * 7)), [UPDATED] * 7)


def test_a_missing_derivative_is_named():
    with pytest.raises(NotImplementedError, match=r"cholesky_update has no derivative.*custom_jvp"):
        jax.grad(lambda w: update()(R, w).sum())(W)


def test_a_jaxpr_shows_the_kernel_and_its_attributes():
    assert "cholesky_update(name='x')" in str(jax.make_jaxpr(lambda: update()(R, W, name="x"))())


def test_a_batch_of_symbolic_size_can_be_exported():
    w = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2"), W.dtype)
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("jaxlib_kernels.cholesky_update")]
    exported = jax.export.export(jax.jit(update()), disabled_checks=unchecked)(R, w)
    assert "jaxlib_kernels.cholesky_update" in exported.mlir_module()
    assert exported.out_avals[0].shape == (w.shape[0], 2, 2)


def test_keywords_become_attributes():
    call = jax.jit(lambda: update()(R, W, at=np.float32(1.5), table=np.arange(3), name="x"))
    program = call.lower().as_text()
    assert all(text in program for text in ("at = 1.500000e+00 : f32", "table = ", 'name = "x"'))


@pytest.mark.parametrize(
    ("call", "operands", "message"),
    [
        (update("n,n->n"), (R, W), "is no signature"),
        (update(), (R,), r"the shapes \(2, 2\) do not fit"),
        (update(), (W, W), "do not fit"),
        (update(), (R, np.ones(3)), "do not fit"),
        (update("(3,3),(3)->(3,3)"), (R, W), "do not fit"),
        (update("(n,n),(n)->(k,k)"), (R, W), "no operand has the dimension k"),
        (update(dtypes=["f4", "f4"]), (R, W), "has 1 results"),
        (update(), (np.array([R] * 3), np.array([W] * 2)), "do not broadcast"),
    ],
)
def test_a_mistake_is_named(call, operands, message):
    with pytest.raises(ValueError, match=message):
        call(*operands)
