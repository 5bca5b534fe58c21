"""The random keys of one seed."""

import enum
from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.draws import key_apart

# For `key_apart`, and far from the few that wrappers and environments use.
_QUERIES, _REACTIONS, _RANDOM_START = 2**16, 2**17, 2**18


class KeyStream(enum.IntEnum):
    """Each has keys of its own, so that no learner's draws can change a seed's world.

    A fifth would change every seed's world, so further keys are derived from these.
    """

    START = 0
    DRIFT = 1
    NOISE = 2
    LEARNER = 3


def round_key(seed: jax.Array, t: Any, stream: KeyStream) -> jax.Array:
    """The key whose two words are the seed and 4t + stream.

    Threefry gives unrelated output for any two keys, so these need no hashing to be independent.
    They also cannot collide, and a draw costs one hash where `fold_in` and `split` make it three.
    """
    counter = jnp.asarray(t).astype(jnp.uint32) * len(KeyStream) + int(stream)
    return jax.random.wrap_key_data(jnp.stack([seed, counter]), impl="threefry2x32")


def noise_key(seed: jax.Array, t: Any, query: int) -> jax.Array:
    """A round's first query has the noise that a single one would."""
    key = round_key(seed, t, KeyStream.NOISE)
    return key_apart(key, _QUERIES + query) if query else key


def reaction_key(seed: jax.Array, t: Any, query: int) -> jax.Array:
    return key_apart(round_key(seed, t, KeyStream.NOISE), _REACTIONS + query)


def random_start_key(seed: jax.Array) -> jax.Array:
    return key_apart(round_key(seed, 0, KeyStream.LEARNER), _RANDOM_START)
