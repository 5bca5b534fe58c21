"""Linear and generalised-linear rewards."""

from nsbjax.environments.linear.arms import ArmSource, FixedArms, RandomArms, ScheduledArms
from nsbjax.environments.linear.bandit import LinearBandit
from nsbjax.environments.linear.contexts import ContextArms

__all__ = ["ArmSource", "ContextArms", "FixedArms", "LinearBandit", "RandomArms", "ScheduledArms"]
