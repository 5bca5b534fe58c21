"""Builds the IR, simplifying as it goes.

Every choice that affects rounding is made here, from the program's structure alone. LLVM gets
only correctly rounded operations and no fast-math flags, so a lane's bits cannot depend on the
SIMD width or on its neighbours, and Kahan sums survive.
"""

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from nsbjax.compiler.errors import CannotFuseError
from nsbjax.compiler.ir import (
    BOOL,
    I64,
    Block,
    Branch,
    Buffer,
    Fill,
    Load,
    Loop,
    Store,
    Table,
    Value,
)
from nsbjax.compiler.storage import Storage

MAX_VALUES = 120_000
"""Past this, LLVM takes longer than the kernel is likely to save."""

_COMPARISONS = {"eq", "lt", "le", "unordered"}
_FOLDS: dict[str, Callable] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
    "unordered": lambda a, b: (a != a) | (b != b),
}
_RIGHT_IDENTITY = {"add": 0, "sub": 0, "mul": 1, "div": 1, "or": 0, "xor": 0}
_COMMUTATIVE = {"add", "mul", "and", "or", "xor"}


def _is_truth(value: Value) -> bool:
    return value.op == "convert" and value.args[0].dtype == BOOL


class Builder:
    """Makes values and statements in the current block."""

    def __init__(self, team: int = 0, storage: Storage = Storage.DENSE) -> None:
        self.root = Block(depth=0, floor=None)
        self._path = [self.root]  # The current block, after those that enclose it.
        self._known: dict[tuple, Value] = {}
        self._called: dict[tuple, list[Value]] = {}
        self._spent = 0
        self.sweep = 0  # Numbers the pieces of work, of which each has loops of its own.
        self._sweeps = itertools.count(1)
        self.team, self.storage, self.lane = team, storage, self.parameter(I64)
        self.lane.in_lane = True
        # For a counter that is known to stay from 0 to below an end: it as an index, and that end.
        self.ranges: dict[Value, tuple[Value, int]] = {}
        self.turned: dict[tuple, Buffer] = {}
        self.carried_strips: list[Sequence[Value]] = []
        self._tables: dict[tuple, Table] = {}

    @property
    def block(self) -> Block:
        return self._path[-1]

    def sees(self, block: Block) -> bool:
        """Whether values of `block` exist here."""
        return block.depth < len(self._path) and self._path[block.depth] is block

    def outermost(self, needed: Iterable[Block]) -> Block:
        """Where something that needs those blocks' values is computed least often."""
        block = self.block.floor or self.root
        for other in needed:
            if other.depth > block.depth:
                block = other
        return block.guarded or block  # A loop's test runs once more than its body does.

    def within(self, outer: Block) -> contextlib.AbstractContextManager[None]:
        """Add statements to an enclosing block, ahead of the one that is being built there."""
        return self.back_at(self._path[: outer.depth + 1])

    @contextlib.contextmanager
    def back_at(self, path: list[Block]) -> Iterator[None]:
        """Add statements to the last of these blocks, which the others enclose."""
        left, self._path = self._path, list(path)
        yield
        self._path = left

    @contextlib.contextmanager
    def glancing(self, at_few: bool) -> Iterator[None]:
        """Reads of a few elements belong to no sweep: they are no reason to store an array."""
        sweep, self.sweep = self.sweep, 0 if at_few else self.sweep
        yield
        self.sweep = sweep

    def begin_sweep(self) -> None:
        self.sweep = next(self._sweeps)

    @contextlib.contextmanager
    def spreading(self) -> Iterator[None]:
        """For values that are made here while a team's lanes are each at their own element."""
        block, block.spread = self.block, True
        yield
        block.spread = False

    @contextlib.contextmanager
    def filling(self, buffers: list[Buffer]) -> Iterator[None]:
        """For statements that write each element of `buffers` once."""
        first = len(self.block.statements)
        yield
        self.block.fills.append(Fill(range(first, len(self.block.statements)), buffers))

    def spend(self, values: int) -> None:
        """Count towards the size limit, if possible before doing the work."""
        self.afford(values)
        self._spent += values

    def afford(self, values: int) -> None:
        if self._spent + values > MAX_VALUES:
            raise CannotFuseError(
                f"the program is too large to gain from a kernel (over {MAX_VALUES:,} operations)"
            )

    def constant(self, number: Any, dtype: np.dtype) -> Value:
        number = dtype.type(number)
        key = (dtype, number.tobytes())
        if key not in self._known:
            self._known[key] = Value(self, self.root, "constant", (), dtype, number)
        return self._known[key]

    def index(self, number: int) -> Value:
        return self.constant(number, I64)

    def parameter(self, dtype: np.dtype) -> Value:
        """A value that a statement or the kernel's caller defines."""
        self.spend(1)
        return Value(self, self.block, "parameter", (), dtype, None)

    def apply(self, op: str, *args: Value, dtype: np.dtype | None = None) -> Value:
        if dtype is None:
            dtype = BOOL if op in _COMPARISONS else args[0].dtype
        if op in _COMMUTATIVE and args[0].is_constant:
            args = args[::-1]
        simpler = self._fold(op, args, dtype) or self._simplify(op, args, dtype)
        return simpler[0] if simpler else self._pure(op, args, dtype, None)

    def once(self, function: Callable[[Value], list[Value]], x: Value) -> list[Value]:
        """`function(x)`, which may branch, or what it gave before if that is in reach."""
        results = self._called.get((function, x))
        if results is None or not all(self.sees(value.block) for value in results):
            results = self._called[function, x] = function(x)
        return results

    def table_of(self, contents: np.ndarray) -> Table:
        key = contents.dtype, contents.tobytes()
        return self._tables.setdefault(key, Table(contents.dtype, contents.size, None, contents))

    def lookup(self, table: Table, index: Value) -> Value:
        if table.contents is not None and index.is_constant:
            return self.constant(table.contents[index.data], table.dtype)
        selectors = () if table.selector is None else (table.selector,)
        return self._pure("lookup", (index, *selectors), table.dtype, table)

    def load(self, buffer: Buffer, index: Value, unchanged_since: Block | None = None) -> Value:
        """With `unchanged_since`, equal loads are shared and may move out as far as that block."""
        key = (buffer, index, len(buffer.writers))
        loaded = None if unchanged_since is None else self._known.get(key)
        if loaded is None or not self.sees(loaded.block):
            self.spend(1)
            block = self.outermost([index.block, unchanged_since or self.block])
            loaded = Value(self, block, "load", (index,), buffer.dtype, buffer)
            block.statements.append(Load(buffer, loaded))
            if unchanged_since is not None:
                self._known[key] = loaded
        return loaded

    def store(self, buffer: Buffer, index: Value, value: Value) -> None:
        self.spend(1)
        self.block.statements.append(Store(buffer, index, value))

    def loop(
        self,
        initial: Sequence[Value],
        condition: Callable[[list[Value]], Value],
        step: Callable[[list[Value]], Sequence[Value]],
    ) -> list[Value]:
        with self.nested(hoist=True) as test:
            carried = [self.parameter(value.dtype) for value in initial]
            going = condition(carried)
            with self.nested(hoist=True) as body:
                test.guarded = body
                following = list(step(carried))
        results = [self.parameter(value.dtype) for value in initial]
        self.block.statements.append(
            Loop(list(initial), carried, test, going, body, following, results)
        )
        return results

    def counted(
        self,
        start: Value | int,
        stop: Value | int,
        stride: int,
        step: Callable[[Value, list[Value]], Sequence[Value]],
        initial: Sequence[Value] = (),
    ) -> list[Value]:
        """A loop over a range of indices, in which `step` makes the next values from the last."""
        first, end = (i if isinstance(i, Value) else self.index(i) for i in (start, stop))
        if first.is_constant and end.is_constant and first.data >= end.data:
            return list(initial)
        _, *results = self.loop(
            [first, *initial],
            lambda carried: carried[0] < end,
            lambda carried: [carried[0] + stride, *step(carried[0], carried[1:])],
        )
        self.block.statements[-1].over_array = True  # type: ignore[union-attr]
        return results

    def each(
        self, start: Value | int, stop: Value | int, stride: int, visit: Callable[[Value], object]
    ) -> None:
        """A loop over a range of indices that carries nothing."""

        def step(i: Value, nothing: list[Value]) -> list[Value]:
            visit(i)
            return nothing

        self.counted(start, stop, stride, step)

    def branch(
        self,
        condition: Value,
        if_true: Callable[[], Sequence[Value]],
        if_false: Callable[[], Sequence[Value]],
    ) -> list[Value]:
        """An arm runs only if some lane takes it."""
        if condition.is_constant:
            return list(if_true() if condition.data else if_false())
        arms = []
        for arm in (if_true, if_false):
            with self.nested(hoist=False) as block:
                arms.append((block, list(arm())))
        results = [self.parameter(value.dtype) for value in arms[0][1]]
        self.block.statements.append(Branch(condition, arms, results))

        def joined(a: Value, b: Value, result: Value) -> Value:
            """A count that is only chosen need not wait for the arms."""
            is_count = a.dtype.kind == "i" and self.sees(a.block) and self.sees(b.block)
            return condition.where(a, b) if is_count or a is b else result

        return list(map(joined, arms[0][1], arms[1][1], results))

    @contextlib.contextmanager
    def nested(self, *, hoist: bool) -> Iterator[Block]:
        """A new block, which runs only if a statement comes to hold it."""
        block = Block(self.block.depth + 1, self.block.floor)
        block.spread, block.live = self.block.spread, self.block.live
        if not hoist:
            block.floor = block
        self._path.append(block)
        yield block
        self._path.pop()

    def _pure(self, op: str, args: tuple[Value, ...], dtype: np.dtype, data: Any) -> Value:
        """Reuse an equal value; put a new one outside every loop that it does not depend on."""
        key = (op, args, dtype, data)
        value = self._known.get(key)
        if value is None or not self.sees(value.block):
            self.spend(1)
            block = self.outermost(arg.block for arg in args)
            value = self._known[key] = Value(self, block, op, args, dtype, data)
        return value

    # These two return a list of one value, or an empty one, since a Value has no truth value.

    def _fold(self, op: str, args: tuple[Value, ...], dtype: np.dtype) -> list[Value]:
        if not all(arg.op == "constant" for arg in args):
            return []
        numbers = [arg.data for arg in args]
        with np.errstate(all="ignore"):
            if op in _FOLDS:
                return [self.constant(_FOLDS[op](*numbers), dtype)]
            if op in ("div", "rem") and dtype.kind == "i" and numbers[1] > 0:
                remainder = np.fmod(*numbers)
                quotient = (numbers[0] - remainder) // numbers[1]
                return [self.constant(remainder if op == "rem" else quotient, dtype)]
            if op == "convert":
                return [self.constant(numbers[0].astype(dtype), dtype)]
            if op == "bitcast":
                return [self.constant(numbers[0].view(dtype), dtype)]
        return []

    def _simplify(self, op: str, args: tuple[Value, ...], dtype: np.dtype) -> list[Value]:
        first, last = args[0], args[-1]
        if op == "select":
            if first.is_constant:
                return [args[1] if first.data else last]
            return [last] if args[1] is last else []
        if op in ("high_word", "low_word") and first.op == "pair":
            return [first.args[op == "low_word"]]
        if len(args) == 2 and last.is_constant:
            if op == "le" and last.data == 0 and _is_truth(first):  # As `lax.cond` asks.
                return [~first.args[0]]
            if op == "lt" and last.data == 0 and first in self.ranges:  # As `x[i]` asks.
                return [self.constant(False, BOOL)]
            if op == "lt" and last.data == -np.inf:
                return [self.constant(False, BOOL)]
            if op in _RIGHT_IDENTITY and last.data == _RIGHT_IDENTITY[op]:
                return [first]
            if dtype == BOOL and op in ("and", "or"):
                return [first if op == "and" and last.data else last]
        if dtype == I64 and op in ("add", "sub", "mul"):
            return self._with_offset_last(op, first, last)
        if dtype.kind == "f" and op in ("add", "sub"):
            # Always, and not only where the product has no other use: what else a run records
            # must not change how it rounds.
            if last.op == "mul":
                a, b = last.args
                return [self.apply("fma", -a if op == "sub" else a, b, first)]
            if first.op == "mul":
                return [self.apply("fma", *first.args, -last if op == "sub" else last)]
        return []

    def _with_offset_last(self, op: str, a: Value, b: Value) -> list[Value]:
        """So neighbouring elements share one address, and are known to be different elements."""
        (x, i), (y, j), zero = a.position, b.position, self.index(0)
        if op == "mul":
            return [x * b + a.like(i) * b] if x is not None and i and y is None else []
        if (op == "add" and y is None and not i) or not (i or j):
            return []
        x, y = (zero if base is None else base for base in (x, y))
        return [self.apply(op, x, y) + self.apply(op, a.like(i), a.like(j))]
