"""Linear bandits: a ridge estimator, a memory and a way to explore."""

from nsbjax.learners.linear.lb_weight import LBWeightUCB
from nsbjax.learners.linear.oracle import OracleRestartUCB
from nsbjax.learners.linear.random_radius import DRandLinUCB
from nsbjax.learners.linear.restart import RestartUCB
from nsbjax.learners.linear.static import StaticUCB
from nsbjax.learners.linear.thompson import DLinTS
from nsbjax.learners.linear.weight import WeightUCB
from nsbjax.learners.linear.window import WindowUCB

__all__ = [
    "DLinTS",
    "DRandLinUCB",
    "LBWeightUCB",
    "OracleRestartUCB",
    "RestartUCB",
    "StaticUCB",
    "WeightUCB",
    "WindowUCB",
]
