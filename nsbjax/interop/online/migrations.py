"""Bringing a saved learner of an earlier format up to the current one."""

from collections.abc import Iterable, Set
from typing import Any

import jax
import numpy as np

from nsbjax.core.settings import modules_in
from nsbjax.learners import CExO
from nsbjax.learners.convex.exo_losses import dictionary
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.downdated import Downdated
from nsbjax.numerics.pending import Pending
from nsbjax.numerics.ridge import RecursiveRidge


def as_it_was_made(learner: Any, saved: Any) -> Any:
    """A cExO's default used to be 8 iterations, and a saved one keeps that number."""

    def is_cexo(fields: Any) -> bool:
        return isinstance(fields, dict) and {"iterations", "max_iterations"} <= fields.keys()

    found = filter(is_cexo, jax.tree.leaves(saved, is_leaf=is_cexo))
    if not any(fields["iterations"] == 8 for fields in found):
        return learner

    def is_default(node: Any) -> bool:
        return isinstance(node, CExO) and node.iterations is None

    return jax.tree.map(
        lambda node: node._with(iterations=8) if is_default(node) else node,
        learner,
        is_leaf=is_default,
    )


def upgraded(
    header: dict[str, Any],
    arrays: dict[str, np.ndarray],
    needed: Set[str],
    learner: Any,
    actions: Any,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """`needed` names the arrays that the learner now has."""
    arrays, version = dict(arrays), header["version"]

    def parts(until: int, suffix: str, names: Iterable[str]) -> list[str]:
        """What precedes `suffix` in `names`, if the file's format is `until` or earlier."""
        found = [name.removesuffix(suffix) for name in names if name.endswith(suffix)]
        return found if version <= until else []

    if version == 1:  # Asks and tells alternated.
        rounds = int(arrays["rounds"])
        arrays["asks"] = np.array(rounds + bool(header["waiting"]), np.int32)
        header = header | {"newest": rounds if header["waiting"] else None, "set_aside": {}}
    for name in needed - arrays.keys() if version <= 2 else ():
        _derive(arrays, name, learner, actions)
    for part in parts(3, ".history.arms", arrays.keys() - needed):
        _number_history(arrays, part)
    for part in parts(4, ".pending.explained", needed - arrays.keys()):
        _leave_nothing_pending(arrays, part)
    for part in parts(5, ".tide.level", needed - arrays.keys()):
        _start_calm_tide(arrays, part)
    for part in parts(6, ".warm_up", needed - arrays.keys()):
        _mix_losses(arrays, part, dictionary(_cexo_in(learner).layout(actions)).losses)
    for part in parts(7, ".covariances.matrix", needed - arrays.keys()):
        if f"{part}.surpluses" not in arrays:
            _keep_by_arm(arrays, part, actions.features)
        _settle_covariances(arrays, part)
    for part in parts(7, ".waiting.actions.mask", arrays.keys() - needed):
        del arrays[f"{part}.waiting.actions.mask"]  # Late feedback on few arms has no use for it.
    for part in parts(8, ".suspect.neglect", arrays):  # AutoLinear had four trends on any arms,
        if arrays[f"{part}.suspect.neglect"].shape[-1] > 1:
            _split_trend(arrays, f"{part}.bank", 3)
    for part in parts(9, ".losses.is_varied", arrays):  # and AutoConvex had two.
        _split_trend(arrays, f"{part}.bank", 0)
    return header, arrays


def _split_trend(arrays: dict[str, np.ndarray], bank: str, trend: int) -> None:
    """Two halves of a filter believe what it did."""

    def repeat(name: str, axis: int) -> np.ndarray:
        arrays[name] = np.insert(arrays[name], trend, arrays[name].take(trend, axis), axis)
        return arrays[name]

    for name in "weights", "usual":
        repeat(f"{bank}.{name}", -1)[..., trend : trend + 2] /= 2
    for name in "place.mean", "velocity.mean", "place.cov", "velocity.cov", "cross":
        repeat(f"{bank}.trends.{name}", -3 if name.endswith("mean") else -4)


def _settle_covariances(arrays: dict[str, np.ndarray], part: str) -> None:
    """Four updates used to wait, however few the arms were."""
    matrix, recent = arrays.pop(f"{part}.covariances"), arrays.pop(f"{part}.recent")
    count = matrix.shape[-1]
    waiting = jax.eval_shape(Downdated.of, np.eye(count, dtype=np.float32)).recent.shape
    arrays[f"{part}.covariances.matrix"] = matrix - recent.mT @ recent
    arrays[f"{part}.covariances.recent"] = np.zeros(matrix.shape[:-2] + waiting, matrix.dtype)


def _cexo_in(learner: Any) -> CExO:
    return next(each for each in modules_in(learner) if isinstance(each, CExO))


def _mix_losses(arrays: dict[str, np.ndarray], part: str, losses: np.ndarray) -> None:
    """cExO's solver used to keep only unnormalised weights, and was warm from the start."""
    roots = arrays[f"{part}.roots"]
    weights = roots.astype(np.float64) ** 2
    weights /= weights.sum(axis=-2, keepdims=True)
    one = np.einsum("...bfx,bfz->...zx", weights, losses).clip(1e-6, 1 - 1e-6).astype(roots.dtype)
    log_odds = np.log(one) - np.log(1 - one)
    arrays[f"{part}.roots"] = np.sqrt(weights).astype(roots.dtype)
    arrays[f"{part}.coins.one"], arrays[f"{part}.coins.log_odds"] = one, log_odds
    arrays[f"{part}.coins.negentropy"] = one * log_odds + np.log(1 - one)
    arrays[f"{part}.warm_up"] = np.zeros(roots.shape[:-3], np.int32)


def _start_calm_tide(arrays: dict[str, np.ndarray], part: str) -> None:
    """AutoLinear used not to follow a level that its arms share."""
    for name in "level", "agreement", "power":
        arrays[f"{part}.tide.{name}"] = np.zeros_like(arrays[f"{part}.turnover"])


def _keep_by_arm(arrays: dict[str, Any], part: str, features: Any) -> None:
    """Few fixed arms used to have the fit of many. The next observation refreshes the tables."""
    means, period = arrays[f"{part}.means"], arrays[f"{part}.period"]
    if arrays.pop(f"{part}.columns", None) is not None:
        names = [f"{part}.factor.{a}.{b}" for a in RecursiveRidge._fields for b in Kahan._fields]
        sums = [arrays[name] for name in names]
        pending = Pending(*(arrays.pop(f"{part}.pending.{name}") for name in Pending._fields))
        merge: Any = Pending.merged_into
        for _ in period.shape:  # `Master` stacks copies of a state.
            merge = jax.vmap(merge)
        with jax.enable_x64(means.dtype == np.float64):
            merged = jax.jit(merge)(pending, RecursiveRidge(Kahan(*sums[:2]), Kahan(*sums[2:])))
        arrays |= zip(names, map(np.asarray, jax.tree.leaves(merged)), strict=True)
    rows, count = np.asarray(features, means.dtype), len(features)
    zeros = {"surpluses": (count,), "covariances": (count, count), "recent": (4, count)}
    tables = {name: np.zeros(shape, means.dtype) for name, shape in zeros.items()}
    tables |= {"features": rows, "gram": rows @ rows.T, "plays": np.zeros(count, np.int32)}
    for name, table in (tables | {"period": np.ones((), period.dtype)}).items():
        arrays[f"{part}.{name}"] = np.broadcast_to(table, period.shape + table.shape)


def _leave_nothing_pending(arrays: dict[str, np.ndarray], part: str) -> None:
    """On fixed arms, the factor used to take in each observation. The next refreshes the rest."""
    pivots, means = arrays[f"{part}.factor.pivots.total"], arrays[f"{part}.means"]
    arrays[f"{part}.pending.shift"] = np.zeros_like(pivots)
    for name, across in ("pending.explained", pivots), ("columns", means):
        arrays[f"{part}.{name}"] = np.zeros((*pivots.shape, across.shape[-1]), pivots.dtype)
    arrays[f"{part}.period"] = np.ones_like(arrays[f"{part}.period"])


def _derive(arrays: dict[str, np.ndarray], name: str, learner: Any, actions: Any) -> None:
    """Adds the array `name`, if the file has what an earlier state kept in its place."""
    part, _, field = name.rpartition(".")
    if field == "played_weight":  # Exp3.S noted only which point it drew,
        weights, played = arrays[f"{part}.weights"], arrays[f"{part}.played"][..., None]
        arrays[name] = np.take_along_axis(weights, played, -1)[..., 0]
    elif field == "played" and f"{part}.log_q" in arrays:  # and cExO not even that.
        cover = _cexo_in(learner).cover_of(actions)
        nearest = np.linalg.norm(cover - arrays["x"], axis=1).argmin()
        arrays[name] = np.full(arrays[f"{part}.log_q"].shape[:-1], nearest, np.int32)
    elif field == "roots" and f"{part}.loss_logits" in arrays:  # Of cExO's solver.
        arrays[name] = np.exp(arrays.pop(f"{part}.loss_logits") / 2)
    elif field == "log_weights" and f"{part}.losses" in arrays:  # PBGD kept each expert's total.
        losses, t = arrays.pop(f"{part}.losses"), arrays[part.removesuffix("inner") + "t"]
        i, rate = np.arange(1, losses.shape[-1] + 1), 2 / np.sqrt(t)
        arrays[name] = (-np.log(i * (i + 1)) - rate[..., None] * losses).astype(losses.dtype)


def _number_history(arrays: dict[str, np.ndarray], part: str) -> None:
    """On one-hot arms, a generalised linear learner used to keep each arm as a whole row."""
    del arrays[f"{part}.history.arms"], arrays[f"{part}.design.rows"]
    x, rest = np.split(arrays[recent := f"{part}.history.recent.rows"], [-2], axis=-1)
    arms = np.where(rest[..., 1:], -1, x.argmax(axis=-1, keepdims=True))
    arrays[recent] = np.concatenate([arms.astype(rest.dtype), rest], axis=-1)
