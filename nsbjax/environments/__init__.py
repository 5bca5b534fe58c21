"""Bandit problems, made of a drift path and a reward model."""

from nsbjax.environments import scenarios as scenarios
from nsbjax.environments.convex import *  # noqa: F403
from nsbjax.environments.linear import *  # noqa: F403
from nsbjax.environments.noise import *  # noqa: F403
from nsbjax.environments.paths import *  # noqa: F403
from nsbjax.environments.reactive import *  # noqa: F403
