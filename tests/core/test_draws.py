import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import draws


def test_each_index_gets_its_share_and_an_impossible_one_none(monkeypatch):
    monkeypatch.setattr(draws, "uniform", lambda level: level)
    weights = jnp.array([0.0, 1.0, 0.0, 3.0, 0.0])
    levels = jnp.append(jnp.arange(99) / 100, 1 - 2**-23)
    drawn = jax.vmap(draws.categorical, (0, None))(levels, weights)
    assert np.bincount(drawn, minlength=5).tolist() == [0, 25, 0, 75, 0]
