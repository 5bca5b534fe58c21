"""What the learners that discount the past share."""

from typing import Any, ClassVar, Self

from nsbjax.core.environment import Environment
from nsbjax.core.ranges import FRACTION, Range, require
from nsbjax.core.settings import Scalar, Sweep, is_sweep, plain, setting
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.tuning import Rule, discount_factor
from nsbjax.numerics.compensated import Kahan

_FORGETTING = Range("1 − discount, from 0 to 1", lambda v: (v >= 0) & (v <= 1))


class Discounted(LinearUCB):
    """Gives an observation the weight γ^age.

    Its radius holds at each round, not at all rounds together: for that, divide `delta` by the
    horizon.

    Attributes:
        discount: γ. It is stored as `forgetting`, 1 − γ, which float32 holds far more accurately.
        forgetting: may be given in place of `discount`, which otherwise sets it.
    """

    forgetting: Scalar = setting(_FORGETTING)

    _memory: ClassVar[str | None] = "discount"

    def __init__(
        self, discount: Scalar = None, *, forgetting: Scalar = None, **settings: Any
    ) -> None:
        super().__init__(**settings)
        # `dataclasses.replace` passes the old `forgetting`, with or without a new `discount`.
        unchanged = discount is None and forgetting is not None
        self.forgetting = forgetting if unchanged else self._complement(discount)

    @property
    def discount(self) -> Scalar:
        if is_sweep(self.forgetting):
            return Sweep(1 - self.forgetting.values, self.forgetting.axis)
        return 1 - self.forgetting

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        del settings["forgetting"]
        return {"discount": self.discount} | settings

    def swept(self, name: str, sweep: Sweep) -> Self:
        if name == "discount":
            name, sweep = "forgetting", Sweep(self._complement(sweep.values, axes=1), sweep.axis)
        return super().swept(name, sweep)

    @classmethod
    def _with_memory(cls, env: Environment, rule: Rule, settings: dict[str, Any]) -> dict[str, Any]:
        if "discount" in settings:
            return settings
        return settings | {"discount": discount_factor(env, rule)}

    def _remembering(self, lengths: list[int]) -> tuple[Self, dict[str, Any]]:
        return self, {"discount": [length / (length + 1) for length in lengths]}

    @property
    def _forgetting_twice(self) -> Scalar:
        """1 − γ²."""
        return self.forgetting * (2 - self.forgetting)

    @classmethod
    def _complement(cls, discount: Any, axes: int = 0) -> Any:
        require(f"{cls.__name__}: discount", discount, FRACTION, axes=axes)
        return 1 - plain(discount, FRACTION)


def discounted(past: Kahan, forgetting: Scalar, term: Any) -> Kahan:
    """(1 − forgetting)·past + term."""
    return past.add(term - forgetting * past.total)
