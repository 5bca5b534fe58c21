"""How long to remember, given the horizon T, the dimension d and the path length P."""

import math
from typing import Literal

from nsbjax.core.declared import Declared
from nsbjax.learners.published import Hints

Rule = Literal["original", "corrected"]


class MemoryRule(Hints):
    """Every linear `.tuned` takes this keyword beside its settings.

    Attributes:
        rule: how to set the memory from the path length P. "original", the default, follows Zhao
            et al. (2020): an epoch or a window is ⌊(dT/P)^(2/3)⌋, and 1 − γ is (P/(dT))^(2/3).
            "corrected" is what their analysis supports once its Lemma 3 is repaired:
            ⌊d^(1/4)·√(T/P)⌋ and √(P/(dT)).
    """

    rule: Rule = "original"

    def length(self, problem: Declared) -> int:
        """An epoch or a window in [1, T]: ⌊(dT/P)^(2/3)⌋, or ⌊d^(1/4)·√(T/P)⌋ when corrected."""
        if problem.path_length == 0:
            return problem.horizon
        dim, pace = problem.dim, problem.horizon / problem.path_length
        length = (dim * pace) ** (2 / 3) if self.rule == "original" else dim**0.25 * math.sqrt(pace)
        # The nudge keeps a power that rounds to 399.99999 from losing a round.
        return max(1, math.floor(min(length * (1 + 1e-7), problem.horizon)))

    def discount(self, problem: Declared) -> float:
        """1 − (P/(dT))^(2/3), or 1 − √(P/(dT)) when corrected; at least 1/(T + 1)."""
        drift = problem.path_length / (problem.dim * problem.horizon)
        exponent = 2 / 3 if self.rule == "original" else 1 / 2
        return max(1 - drift**exponent, 1 / (problem.horizon + 1))


def block_length(problem: Declared) -> int:
    """Bandits-over-Bandits' block, ⌊d√T⌋."""
    return min(math.isqrt(problem.dim**2 * problem.horizon), problem.horizon)


def block_reward_scale(problem: Declared, block: int) -> float:
    """Q = 2B·max|mean| + 4R√(B ln(T/√B)), for blocks of B rounds."""
    spread = math.sqrt(block * max(math.log(problem.horizon / math.sqrt(block)), 0))
    return 2 * block * problem.reward_bound + 4 * problem.noise_std * spread or 1.0


def memory_lengths(block: int) -> list[int]:
    """The candidates for a block of B rounds: ⌊B^(j/Δ)⌋ for j = 0, …, Δ = ⌈ln B⌉."""
    steps = math.ceil(math.log(block))
    return [math.floor(block ** (j / max(steps, 1)) * (1 + 1e-12)) for j in range(steps + 1)]
