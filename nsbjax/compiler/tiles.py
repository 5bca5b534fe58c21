"""Products, solves and factors of large matrices, a tile at a time.

A tile's sums stay in registers while the operands stream past, and a triangle's empty half is never
visited. Each sum takes its terms in order, so the size of a tile changes no bit.
"""

import dataclasses
from collections.abc import Callable, Sequence

from nsbjax.compiler.arrays import Array, Stored
from nsbjax.compiler.builder import Builder
from nsbjax.compiler.forms import Planner
from nsbjax.compiler.ir import I32, I64, Value
from nsbjax.compiler.partial_arrays import StoredDraft
from nsbjax.compiler.teams import can_share, in_first_lanes

_HEIGHT, _WIDTH = 3, 3  # Nine sums and their six operands fit in 16 registers.
_VECTOR_HEIGHT = 8

Read = Callable[[Value, Value], Value]
"""A matrix's element, from its row and column."""
Tile = list[list[Value]]


@dataclasses.dataclass(frozen=True)
class Matrix:
    """A view of an array of one or two axes. A vector is one column."""

    array: Array
    transposed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (*self.array.shape, 1)[:2]
        return (columns, rows) if self.transposed else (rows, columns)

    def at(self, i: Value, j: Value) -> Value:
        index = (j, i) if self.transposed else (i, j)
        return self.array.at(index[: len(self.array.shape)]).rounded()


def product(planner: Planner, a: Matrix, b: Matrix) -> Stored:
    builder, (rows, terms), columns = planner.builder, a.shape, b.shape[1]
    result = planner.allocate(a.array.dtype, (rows, columns))
    zero = builder.constant(0, a.array.dtype)

    def in_columns(js: list[Value]) -> None:
        def in_rows(tile_rows: list[Value]) -> None:
            nothing = [[zero] * len(js) for _ in tile_rows]
            sums = _summed(builder, nothing, terms, a.at, tile_rows, b.at, js, subtract=False)
            _put(result, tile_rows, js, sums)

        _in_order(builder, rows, _HEIGHT, in_rows)

    _in_any_order(builder, 0, columns, in_columns, _WIDTH if rows > 1 else _VECTOR_HEIGHT)
    return result.finished()


def solve(planner: Planner, a: Matrix, b: Matrix, *, lower: bool, unit: bool) -> Stored:
    """x, where a·x = b and `a` is triangular."""
    builder, (size, columns) = planner.builder, b.shape
    x = planner.allocate(b.array.dtype, (size, columns))

    def nth(i: Value) -> Value:
        return i if lower else size - 1 - i

    def in_a(i: Value, m: Value) -> Value:
        return a.at(nth(i), nth(m))

    def in_columns(js: list[Value]) -> None:
        def in_rows(rows: list[Value]) -> None:
            given = [[b.at(nth(i), j) for j in js] for i in rows]
            left = _summed(builder, given, rows[0], in_a, rows, lambda m, j: x.at((nth(m), j)), js)
            scales = None if unit else [1 / in_a(i, i) for i in rows]
            solved = _substituted(left, lambda r, m: in_a(rows[r], rows[m]), scales)
            _put(x, list(map(nth, rows)), js, solved)

        _in_order(builder, size, _HEIGHT if columns > 1 else _VECTOR_HEIGHT, in_rows)

    _in_any_order(builder, 0, columns, in_columns)
    return x.finished()


def cholesky(planner: Planner, a: Matrix) -> Stored:
    """R, where RᵀR = a, from `a`'s upper triangle. If `a` is not positive definite, a NaN."""
    builder, size = planner.builder, a.shape[0]
    root, zero = planner.allocate(a.array.dtype, (size, size)), builder.constant(0, a.array.dtype)

    def remaining(rows: list[Value], js: list[Value]) -> Tile:
        given = [[a.at(i, j) for j in js] for i in rows]
        above: Read = lambda m, j: root.at((m, j))  # noqa: E731
        return _summed(builder, given, rows[0], lambda i, m: above(m, i), rows, above, js)

    def in_rows(rows: list[Value]) -> None:
        corner, scales = remaining(rows, rows), []
        for r, row in enumerate(corner):
            for j in range(r, len(rows)):
                for m in range(r):
                    row[j] -= corner[m][r] * corner[m][j]
            diagonal = row[r].apply("sqrt")
            scales.append(1 / diagonal)
            row[r:] = [diagonal, *((value * scales[r]).rounded() for value in row[r + 1 :])]

        def in_columns(js: list[Value]) -> None:
            _put(
                root, rows, js, _substituted(remaining(rows, js), lambda r, m: corner[m][r], scales)
            )

        _in_any_order(builder, rows[-1] + 1, size, in_columns)
        # Last, since a team may have moved back over these.
        builder.each(0, rows[0], 1, lambda j: _put(root, rows, [j], [[zero]] * len(rows)))
        _put(root, rows, rows, [[zero] * r + row[r:] for r, row in enumerate(corner)])

    _in_order(builder, size, _HEIGHT, in_rows)
    return root.finished()


def lu(planner: Planner, a: Array) -> list[Stored]:
    """Crout's elimination with partial pivoting: the factors, the pivots and the permutation."""
    builder, (height, width) = planner.builder, a.shape
    work = planner.allocate(a.dtype, a.shape)
    pivots, order = (planner.allocate(I32, (length,)) for length in (min(a.shape), height))
    work.paste(a)
    builder.each(0, height, 1, lambda i: order.put((i,), i.to(I32)))

    def at(i: Value, j: Value) -> Value:
        return work.at((i, j))

    def eliminate(k: Value) -> None:
        def update(rows: list[Value], columns: list[Value]) -> None:
            given = [[at(i, j) for j in columns] for i in rows]
            _put(work, rows, columns, _summed(builder, given, k, at, rows, at, columns))

        def larger(i: Value, best: list[Value]) -> list[Value]:
            wins = (size := abs(at(i, k))) > best[0]
            return [wins.where(size, best[0]), wins.where(i.to(I32), best[1])]

        def swap(draft: StoredDraft, *rest: Value) -> None:
            here, there = draft.at((k, *rest)), draft.at((pivot.to(I64), *rest))
            draft.put((pivot.to(I64), *rest), here)
            draft.put((k, *rest), there)

        _in_strips(builder, k, height, lambda rows: update(rows, [k]))
        _, pivot = builder.counted(k + 1, height, 1, larger, [abs(at(k, k)), k.to(I32)])
        pivots.put((k,), pivot)
        swap(order)
        builder.each(0, width, 1, lambda j: swap(work, j))
        divisor = at(k, k)
        divisor = divisor.eq(0).where(1, divisor)
        builder.each(k + 1, height, 1, lambda i: work.put((i, k), at(i, k) / divisor))
        _in_strips(builder, k + 1, width, lambda columns: update([k], columns))

    builder.each(0, min(a.shape), 1, eliminate)
    return [draft.finished() for draft in (work, pivots, order)]


def _summed(
    builder: Builder,
    start: Tile,
    terms: Value | int,
    left: Read,
    rows: list[Value],
    right: Read,
    columns: list[Value],
    subtract: bool = True,
) -> Tile:
    """`start`, less or plus left[i, m]·right[m, j] for each m below `terms`."""

    def step(m: Value, sums: list[Value]) -> list[Value]:
        factors, remaining = [right(m, j) for j in columns], iter(sums)
        weights = [-left(i, m) if subtract else left(i, m) for i in rows]
        return [w.apply("fma", factor, next(remaining)) for w in weights for factor in factors]

    flat = builder.counted(0, terms, 1, step, [value for row in start for value in row])
    return [flat[i : i + len(columns)] for i in range(0, len(flat), len(columns))]


def _substituted(
    tile: Tile, lower: Callable[[int, int], Value], scales: Sequence[Value] | None
) -> Tile:
    solved: Tile = []
    for r, row in enumerate(tile):
        for m in range(r):
            row = [value - lower(r, m) * known for value, known in zip(row, solved[m], strict=True)]
        solved.append(row if scales is None else [(value * scales[r]).rounded() for value in row])
    return solved


def _put(draft: StoredDraft, rows: list[Value], columns: list[Value], tile: Tile) -> None:
    for i, row in zip(rows, tile, strict=True):
        for j, value in zip(columns, row, strict=True):
            draft.put((i, j), value)


def _in_order(
    builder: Builder, length: int, size: int, visit: Callable[[list[Value]], None]
) -> None:
    """The ragged tile comes first, where a triangle's sums are empty."""
    if ragged := length % size:
        visit([builder.index(i) for i in range(ragged)])
    builder.each(ragged, length, size, lambda i: visit([i + k for k in range(size)]))


def _in_strips(
    builder: Builder, start: Value, length: int, visit: Callable[[list[Value]], None]
) -> None:
    """The last strip repeats the last index, and no other strip has that."""

    def strip(first: Value) -> None:
        visit([(first + k).clamp(0, length - 1) for k in range(_VECTOR_HEIGHT)])

    builder.each(start, length, _VECTOR_HEIGHT, strip)


def _in_any_order(
    builder: Builder,
    start: Value | int,
    length: int,
    visit: Callable[[list[Value]], None],
    widest: int = _WIDTH,
) -> None:
    """The last tile repeats some columns, in place of being ragged."""
    lanes = builder.team if can_share(builder, length) else 1
    if length < lanes:

        def all_columns() -> list[Value]:
            visit([builder.lane])
            return []

        builder.each(
            start, length, length, lambda _: in_first_lanes(builder, length, all_columns, [])
        )
        return
    steps = -(-length // lanes)
    width = -(-steps // -(-steps // widest))  # As few tiles, with the least waste.
    span = min(width * lanes, length)

    def tile(first: Value) -> None:
        builder.block.spread = lanes > 1
        first = (first > length - span).where(length - span, first)
        starts = [first + min(k * lanes, span - lanes) for k in range(width)]
        visit([i + builder.lane for i in starts] if lanes > 1 else starts)

    builder.each(start, length, width * lanes, tile)
