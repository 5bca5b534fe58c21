"""The setting of each way to forget, which linear and generalised linear learners share."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Self

from nsbjax.core.environment import Environment
from nsbjax.core.ranges import COUNT, FRACTION, Range, plain, require
from nsbjax.core.settings import Scalar, room_for, setting
from nsbjax.core.sweeps import values_of
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.numerics.compensated import Kahan

_FORGETTING = Range("1 − discount, from 0 to 1", lambda v: (v >= 0) & (v <= 1))


class Restarted(LinearUCB):
    """It forgets everything after each epoch.

    Attributes:
        epoch: H, the number of rounds between restarts.
    """

    epoch: Scalar = setting(COUNT)

    _memory: ClassVar[str | None] = "epoch"
    _ignored: ClassVar[tuple[str, ...]] = ()


class Windowed(LinearUCB):
    """It remembers a sliding window of the last w observations.

    Attributes:
        window: w, the number of observations that it remembers.
        capacity: the longest window that the buffer holds; by default, `window`. Give it when
            `window` is traced. A traced window above it makes the regret NaN.
        delta: δ, the probability that the confidence set fails in any one round. To cover all the
            rounds together, divide it by the horizon.
    """

    window: Scalar = setting(COUNT)
    capacity: int = room_for("window", must_fit=True, default=None)

    _memory: ClassVar[str | None] = "window"
    _ignored: ClassVar[tuple[str, ...]] = ()


class Discounted(LinearUCB):
    """It forgets exponentially, by giving an observation the weight γ^age.

    Attributes:
        discount: γ, the factor by which each weight shrinks in a round. It is stored as
            `forgetting`, 1 − γ, which float32 holds far more accurately.
        forgetting: may be given in place of `discount`, which otherwise sets it.
        delta: δ, the probability that the confidence set fails in any one round. To cover all the
            rounds together, divide it by the horizon.
    """

    forgetting: Scalar = setting(_FORGETTING)

    _memory: ClassVar[str | None] = "discount"
    _ignored: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, discount: Scalar = None, *, forgetting: Scalar = None, **settings: Any
    ) -> None:
        super().__init__(**settings)
        # `dataclasses.replace` passes the old `forgetting`, with or without a new `discount`.
        unchanged = discount is None and forgetting is not None
        self.forgetting = forgetting if unchanged else self._complement(discount)

    @property
    def discount(self) -> Scalar:
        return 1 - values_of(self.forgetting)

    @classmethod
    def _tuned(cls, env: Environment, keywords: dict[str, Any]) -> Self:
        """A given `forgetting` takes the place of the paper's discount."""
        replaced = {"discount": None} if "forgetting" in keywords else {}
        return super()._tuned(env, replaced | keywords)

    def _recorded(self, given: Collection[str], keywords: Mapping[str, Any] | None = None) -> Self:
        """Whoever gives `forgetting` has chosen the discount."""
        return super()._recorded([*given, "discount"] if "forgetting" in given else given, keywords)

    def _lasting(self, lengths: list[int]) -> list[Any]:
        return [length / (length + 1) for length in lengths]

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        del settings["forgetting"]
        return {"discount": self.discount} | settings

    def _field_for(self, name: str, values: Any) -> tuple[str, Any]:
        if name == "discount":
            return "forgetting", self._complement(values, axes=1)
        return name, values

    @property
    def _forgetting_twice(self) -> Scalar:
        """The share that two rounds forget, 1 − γ²."""
        return self.forgetting * (2 - self.forgetting)

    @classmethod
    def _complement(cls, discount: Any, axes: int = 0) -> Any:
        require("discount", discount, FRACTION, axes=axes, owner=cls.__name__)
        return 1 - plain(discount, FRACTION)


def discounted(past: Kahan, forgetting: Scalar, term: Any) -> Kahan:
    """(1 − forgetting)·past + term."""
    return past.add(term - forgetting * past.total)
