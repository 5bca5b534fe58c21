"""How long to remember, given the horizon T, the dimension d and the path length P."""

import math
from typing import Any, Literal, get_args

from nsbjax.core.environment import Environment, declared
from nsbjax.core.settings import is_known

Rule = Literal["original", "corrected"]


def require_rule(rule: str) -> None:
    if rule not in get_args(Rule):
        raise ValueError(f"rule must be 'original' or 'corrected'; got {rule!r}")


def memory_length(env: Environment, rule: Rule) -> int:
    """An epoch or a window in [1, T]: ⌊(dT/P)^(2/3)⌋, or ⌊d^(1/4)·√(T/P)⌋ when corrected."""
    path_length, dim = declared(env, "path_length"), declared(env, "dim")
    if path_length == 0:
        return env.horizon
    pace = env.horizon / path_length
    length = (dim * pace) ** (2 / 3) if rule == "original" else dim**0.25 * math.sqrt(pace)
    # The nudge keeps a power that rounds to 399.99999 from losing a round.
    return max(1, math.floor(min(length * (1 + 1e-7), env.horizon)))


def discount_factor(env: Environment, rule: Rule) -> float:
    """1 − (P/(dT))^(2/3), or 1 − √(P/(dT)) when corrected; at least 1/(T + 1)."""
    drift = declared(env, "path_length") / (declared(env, "dim") * env.horizon)
    return max(1 - drift ** (2 / 3 if rule == "original" else 1 / 2), 1 / (env.horizon + 1))


def declared_reward_bound(env: Environment) -> Any:
    """A bound on the size of a mean reward: as declared, or the loss's, or L·S, or else None."""
    for name in ("reward_bound", "loss_bound"):
        if (bound := getattr(env, name, None)) is not None:
            return bound
    arm_norm, theta_norm = getattr(env, "arm_norm", None), getattr(env, "theta_norm", None)
    return None if arm_norm is None or theta_norm is None else arm_norm * theta_norm


def reward_bound(env: Environment) -> float:
    """The same for a tuning formula, which cannot do without it."""
    bound = declared_reward_bound(env) if is_known(env) else None
    return declared(env, "arm_norm") * declared(env, "theta_norm") if bound is None else bound


def block_length(env: Environment) -> int:
    """Bandits-over-Bandits' block, ⌊d√T⌋."""
    return min(math.isqrt(declared(env, "dim") ** 2 * env.horizon), env.horizon)


def block_reward_scale(env: Environment, block: int) -> float:
    """Q = 2B·max|mean| + 4R√(B ln(T/√B)), for blocks of B rounds."""
    spread = math.sqrt(block * max(math.log(env.horizon / math.sqrt(block)), 0))
    return 2 * block * reward_bound(env) + 4 * declared(env, "noise_std") * spread or 1.0


def memory_lengths(block: int) -> list[int]:
    """⌊B^(j/Δ)⌋ for j = 0, …, Δ = ⌈ln B⌉."""
    steps = math.ceil(math.log(block))
    return [math.floor(block ** (j / max(steps, 1)) * (1 + 1e-12)) for j in range(steps + 1)]
