"""What `simulate(..., measure=)` can keep: functions of a `Round`, and ways to reduce them."""

from nsbjax.simulation.measures import *  # noqa: F403
from nsbjax.simulation.measures import __all__ as __all__
