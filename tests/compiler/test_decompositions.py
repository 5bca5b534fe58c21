"""Each decomposition in a kernel, against NumPy and SciPy in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

from nsbjax import CannotFuseError
from tests.compiler.harness import assert_agrees, fused, normals, plan_of

SHAPES = [(1, 1, "f4"), (2, 2, "f8"), (4, 3, "f4"), (2, 5, "f8"), (40, 7, "f4"), (14, 20, "f8")]


def awkward(rows, columns, dtype, symmetric=False):
    """A matrix of each kind that has troubled some method, as a lane each."""
    rng, side, info = np.random.default_rng(rows), min(rows, columns), np.finfo(dtype)

    def with_values(values):
        left, right = (np.linalg.qr(rng.normal(size=(n, side)))[0] for n in (rows, columns))
        return (left * values) @ (left if symmetric else right).T

    index, plain = np.arange(side), rng.normal(size=(rows, columns))
    spectra = [
        np.ones(side),
        index // 2 - 1,
        index == 0,
        index % 2,
        1 + 4 * info.eps * index,
        np.geomspace(1, info.eps, side),
    ]
    grades = [np.geomspace(1, info.tiny**0.45, n) for n in (rows, columns)]
    kinds = [
        *map(with_values, spectra),
        *(plain * scale for scale in (1, 0, info.max / 1e3, info.tiny / info.eps**2)),
        plain * grades[0][:, None],
        plain * np.outer(*grades)[::-1, ::-1],
        np.ones((rows, columns)),
        np.eye(rows, columns),
        np.eye(rows, columns)[::-1],
        np.eye(rows, columns, 1),
    ]
    return np.array([(a + a.T) / 2 if symmetric else a for a in kinds], dtype)


def run(function, matrices):
    with jax.enable_x64(matrices.dtype == "f8"):
        results = fused(function, matrices)
    assert results[0].dtype == matrices.dtype
    return [np.float64(result) for result in results]


def assert_close(got, expected, matrices, relative=True):
    """To a few roundings of each matrix's largest entry."""
    scale = abs(matrices).max(axis=(1, 2)).astype("f8") if relative else 1
    error = abs(got - expected).reshape(len(got), -1).max(axis=1)
    roundings = 8 + 2 * max(matrices.shape[1:])
    assert np.all(error <= roundings * np.finfo(matrices.dtype).eps * scale), error


def assert_orthonormal(columns, matrices):
    assert_close(columns.mT @ columns, np.eye(columns.shape[-1]), matrices, relative=False)


@pytest.mark.parametrize(
    ("side", "dtype"), [(1, "f4"), (2, "f4"), (3, "f8"), (6, "f4"), (9, "f8"), (32, "f4")]
)
def test_eigh(side, dtype):
    a = awkward(side, side, dtype, symmetric=True)
    values, vectors = run(jnp.linalg.eigh, a)
    assert_close(values, np.linalg.eigvalsh(np.float64(a)), a)
    assert_close((vectors * values[:, None]) @ vectors.mT, a, a)
    assert_orthonormal(vectors, a)


@pytest.mark.parametrize("triangle", "LU")
def test_eigh_reads_only_the_triangle_that_it_is_told_to(triangle):
    a = normals(3, 3)
    values, _ = run(lambda a: jnp.linalg.eigh(a, triangle, symmetrize_input=False), a)
    assert_close(values, np.linalg.eigvalsh(np.float64(a), triangle), a)


def test_the_small_eigenvalues_of_a_graded_covariance_keep_their_digits():
    roots = np.float64(normals(4, 9)) * np.array([1e-6, 1, 1e-3, 1e3])[:, None]
    values, _ = run(jnp.linalg.eigh, np.float32(roots @ roots.mT))
    np.testing.assert_allclose(values[:, ::-1], np.linalg.svdvals(roots) ** 2, rtol=1e-5)


@pytest.mark.parametrize(("rows", "columns", "dtype"), SHAPES)
def test_svd(rows, columns, dtype):
    a, side = awkward(rows, columns, dtype), min(rows, columns)
    left, values, right = run(lambda a: jnp.linalg.svd(a, full_matrices=rows < 10), a)
    assert_close(values, np.linalg.svdvals(np.float64(a)), a)
    assert_close((left[..., :side] * values[:, None]) @ right[:, :side], a, a)
    assert_orthonormal(left, a)
    assert_orthonormal(right.mT, a)


@pytest.mark.parametrize(("rows", "columns", "dtype"), SHAPES)
def test_qr(rows, columns, dtype):
    mode, ordinary = "complete" if rows < 10 else "reduced", normals(rows, columns, lanes=2)
    a = np.concatenate([ordinary, awkward(rows, columns, dtype)])
    q, r = run(lambda a: jnp.linalg.qr(a, mode), a)
    assert_close(q @ r, a, a)
    assert_orthonormal(q, a)
    assert not np.tril(r, -1).any()
    np.testing.assert_allclose(r[:2], np.linalg.qr(np.float64(ordinary), mode).R, atol=1e-5)


def test_qr_with_pivoting():
    a = normals(5, 4)
    found = run(lambda a: jax.scipy.linalg.qr(a, pivoting=True), a)
    expected = zip(*(scipy.linalg.qr(one, pivoting=True) for one in np.float64(a)), strict=True)
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_what_is_built_on_them_with_a_deficient_rank_and_a_batch():
    a = np.float64(normals(2, 5, 2)) @ normals(2, 2, 3, seed=1)
    b, linalg = np.arange(5.0), jnp.linalg

    def several(a):
        fit = linalg.lstsq(a[0], b)[0]
        return linalg.pinv(a), fit, linalg.norm(a[1], 2), linalg.eigvalsh(a.mT @ a)

    inverse, fit, norm, values = run(several, a)
    np.testing.assert_allclose(inverse, np.linalg.pinv(a, 1e-10), atol=1e-9)
    np.testing.assert_allclose(fit, np.linalg.pinv(a[:, 0], 1e-10) @ b, atol=1e-9)
    np.testing.assert_allclose(norm, np.linalg.norm(a[:, 1], 2, axis=(1, 2)), rtol=1e-13)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a.mT @ a), atol=1e-12)


def test_derivatives():
    def size(a):
        return jnp.linalg.norm(a, "nuc") + jnp.linalg.eigvalsh(a)[0] + jnp.linalg.qr(a).R[0, 1]

    assert_agrees(jax.grad(size), normals(3, 3), tolerance=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_entry_gives_nan_and_leaves_the_other_lanes_as_they_were(bad):
    def both(a):
        return [*jnp.linalg.eigh(a), *jnp.linalg.svd(a)]

    a = normals(3, 3)
    spoilt = np.where(np.arange(11)[:, None, None] == 4, np.diag([0, bad, 0]), a).astype("f4")
    for clean, found in zip(run(both, a), run(both, spoilt), strict=True):
        assert np.isnan(found[4]).all()
        np.testing.assert_array_equal(np.delete(found, 4, 0), np.delete(clean, 4, 0))


@pytest.mark.parametrize("function", [jnp.linalg.eigh, jnp.linalg.qr, jnp.linalg.pinv])
def test_a_large_matrix_is_refused(function):
    with pytest.raises(CannotFuseError, match="one side of 1 to 32"):
        plan_of(function, normals(33, 33))
