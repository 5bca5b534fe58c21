"""UCB1, KL-UCB and Thompson sampling, which never forget."""

from typing import ClassVar

import jax

from nsbjax.learners.armed.index_policy import IndexPolicy
from nsbjax.learners.armed.indices import kl_bounds, posterior_draws, upper_bounds
from nsbjax.learners.armed.tally import Tally


class StaticPolicy(IndexPolicy):
    """Remembers every round. After arm a pays r:  N_a ← N_a + 1,  S_a ← S_a + r,  n ← n + 1."""

    _ignored: ClassVar[tuple[str, ...]] = ("segments", "variation")

    def blank(self, arms: int) -> Tally:
        return Tally.blank(arms)

    def remember(self, memory: Tally, arm: jax.Array, reward: jax.Array) -> Tally:
        return memory.add(arm, reward)


class UCB1(StaticPolicy):
    """UCB1 (Auer, Cesa-Bianchi and Fischer 2002), which assumes that the means never change.

    After n rounds, it plays the arm with the highest

        S_a/N_a + √(2 ln n / N_a).

    Attributes:
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.UCB1.tuned(nsb.scenarios.besson_2022()).high
    1.0
    """

    def index(self, key: jax.Array, memory: Tally) -> jax.Array:
        return upper_bounds(memory.plays, memory.totals, 2 * memory.log_rounds)


class KLUCB(StaticPolicy):
    """KL-UCB (Garivier and Cappé 2011), which assumes that the means never change.

    After n rounds, it plays the arm with the highest

        max { q : N_a·kl(S_a/N_a, q) ≤ ln n },

    where kl is the divergence between Bernoulli laws. As is usual in experiments, it leaves out the
    3 ln ln n that the proof adds to ln n.

    Attributes:
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> agent = nsb.AskTell(nsb.KLUCB(), nsb.BlockArms(3))
    >>> for _ in range(50):
    ...     agent.tell(agent.ask() @ [0.1, 0.9, 0.3])
    >>> agent.ask().tolist()
    [0.0, 1.0, 0.0]
    """

    def index(self, key: jax.Array, memory: Tally) -> jax.Array:
        return kl_bounds(memory.plays, memory.totals, memory.log_rounds)


class ThompsonSampling(StaticPolicy):
    """Thompson (1933): play the arm with the highest draw from Beta(1 + S_a, 1 + N_a − S_a).

    A reward r strictly inside the range counts as a Bernoulli(r) draw (Agrawal and Goyal 2012).

    Attributes:
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.ThompsonSampling(low=-1, high=0).label
    'ThompsonSampling'
    """

    _learns_clicks: ClassVar[bool] = True

    def index(self, key: jax.Array, memory: Tally) -> jax.Array:
        return posterior_draws(key, memory.plays, memory.totals)
