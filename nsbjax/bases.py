"""The classes that several of nsbjax's own build on."""

from nsbjax.core.actions import ActionSet
from nsbjax.core.domains import ConvexSet
from nsbjax.core.settings import Settings
from nsbjax.environments.convex.base import ConvexDrift
from nsbjax.environments.convex.moving import Averageable, MovingOptimum
from nsbjax.environments.drifting import Drifting
from nsbjax.environments.paths.per_seed import PerSeedPath
from nsbjax.environments.reactive import ReactiveArms
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.learners.armed.discount import DiscountPolicy
from nsbjax.learners.armed.index_policy import IndexPolicy
from nsbjax.learners.armed.static import StaticPolicy
from nsbjax.learners.armed.window import WindowPolicy
from nsbjax.learners.convex.base import ConvexLearner
from nsbjax.learners.convex.cover import CoverLearner
from nsbjax.learners.convex.one_point import OnePointLearner
from nsbjax.learners.glm.base import GeneralisedUCB
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.memories import Discounted, Restarted, Windowed
from nsbjax.learners.meta.late import LateFeedback
from nsbjax.learners.meta.wrapper import Wrapper
from nsbjax.learners.published import Published

__all__ = [
    "ActionSet",
    "ArmedLearner",
    "Averageable",
    "ConvexDrift",
    "ConvexLearner",
    "ConvexSet",
    "CoverLearner",
    "DiscountPolicy",
    "Discounted",
    "Drifting",
    "GeneralisedUCB",
    "IndexPolicy",
    "LateFeedback",
    "LinearUCB",
    "MovingOptimum",
    "OnePointLearner",
    "PerSeedPath",
    "Published",
    "ReactiveArms",
    "Restarted",
    "Settings",
    "StaticPolicy",
    "WindowPolicy",
    "Windowed",
    "Wrapper",
]
