"""Runs a function as a kernel, with each row of its arguments in a lane, beside JAX's answer."""

import functools

import jax
import numpy as np

from nsbjax.compiler.calling import run, trace
from nsbjax.compiler.kernel import Kernel
from nsbjax.compiler.plan import Mapping, planned
from nsbjax.compiler.storage import Storage
from nsbjax.compiler.threads import CpuKernel

NO_ROWS = np.zeros(1, np.int32)


def _signature(function, arguments):
    column = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), arguments)
    return lambda _, __, column: function(*column), ((), jax.ShapeDtypeStruct((), "i4"), column)


def plan_of(function, *arguments, team=0, storage=Storage.DENSE):
    return planned(*trace(*_signature(function, arguments))[0], team, storage)


def in_team(function, *arguments, lanes=8, compiled_by=CpuKernel, storage=Storage.PADDED):
    """With so many lanes sharing each row."""
    source, results = trace(*_signature(function, arguments))
    compiled = compiled_by(planned(*source, lanes, storage))
    launch = functools.partial(run, compiled, Mapping.TEAM, results)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[0], jax.jit(launch)((), NO_ROWS, arguments))


def fused(function, *arguments):
    kernel = Kernel(*_signature(function, arguments), jax.devices()[0])
    results = jax.jit(kernel)((), NO_ROWS, arguments)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[0], results)


def reference(function, *arguments):
    """One row at a time, so that loops and branches mean what they say."""
    return jax.jit(lambda rows: jax.lax.map(lambda row: function(*row), rows))(arguments)


def assert_same(got, expected, tolerance=1e-5):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for (path, a), b in zip(jax.tree.leaves_with_path(got), jax.tree.leaves(expected), strict=True):
        where = f"at result{jax.tree_util.keystr(path)}"
        assert (a.dtype, a.shape) == (b.dtype, b.shape), where
        if a.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, err_msg=where)
        else:
            np.testing.assert_array_equal(a, b, err_msg=where)


def assert_agrees(function, *arguments, tolerance=1e-5):
    """With JAX; and to the bit between the two mappings, where there are arrays to share out."""
    got = fused(function, *arguments)
    assert_same(got, reference(function, *arguments), tolerance)
    if any(leaf[0].size > 24 for leaf in jax.tree.leaves((arguments, got))):
        assert_same(in_team(function, *arguments), got, tolerance=0)


def normals(*shape, seed=0, lanes=11):
    """Eleven lanes fill one SIMD group and part of another."""
    return np.random.default_rng(seed).standard_normal((lanes, *shape)).astype("f4")


def integers(low, high, *shape, seed=0, lanes=11):
    return np.random.default_rng(seed).integers(low, high, (lanes, *shape), dtype="i4")
