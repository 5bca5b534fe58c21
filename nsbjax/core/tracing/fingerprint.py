"""A digest of what a jaxpr computes, which is the same in every process."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal
from jax.interpreters.partial_eval import dce_jaxpr

from nsbjax.core.precision import is_key
from nsbjax.core.tracing.jaxprs import is_jaxpr, opened
from nsbjax.core.tracing.ownership import is_users_file

_WITH_DERIVATIVE = ("custom_jvp_call", "custom_vjp_call")


class Fingerprint(NamedTuple):
    digest: str
    hides_values: bool  # It calls code that the digest cannot see, such as a host callback.
    hides_derivatives: bool  # It has a user's own rule for one, which is not traced until needed.


def fingerprint(jaxpr: Any) -> Fingerprint:
    """Only what is read counts. JAX keeps an unread constant for as long as its tracer lives, and
    the garbage collector, a debugger or a profiler such as Dask's decides how long that is.
    """
    live, _ = dce_jaxpr(opened(jaxpr), [True] * len(jaxpr.out_avals), instantiate=True)
    reader = _Reader()
    digest = reader.digest(live, jaxpr.consts)
    return Fingerprint(digest, reader.hides_values, reader.hides_derivatives)


def array_digest(array: Any) -> str:
    """Of a NumPy or JAX array, or of random keys."""
    array = np.asarray(jax.random.key_data(array) if is_key(array) else array)
    return f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"


class _Reader:
    """JAX's own printing is slower, and leaves out constants."""

    def __init__(self) -> None:
        self.hides_values = self.hides_derivatives = False
        self._digests: dict[int, str] = {}  # JAX's own functions recur often.

    def digest(self, closed: Any, constants: Sequence[Any]) -> str:
        if id(closed) not in self._digests:
            listing = self._listing(opened(closed), constants)
            self._digests[id(closed)] = hashlib.sha256(listing.encode()).hexdigest()
        return self._digests[id(closed)]

    def _listing(self, jaxpr: Any, constants: Sequence[Any]) -> str:
        numbers: dict[Any, int] = {}
        unread = dict(zip(jaxpr.constvars, constants, strict=True))

        def defined(variables: Any) -> list[Any]:
            for variable in variables:
                numbers[variable] = len(numbers)
            return [_type(variable.aval) for variable in variables]

        def name(atom: Any) -> Any:
            if isinstance(atom, Literal):
                return _type(atom.aval), self._text(atom.val)
            if atom in unread:
                return defined([atom]), self._text(unread.pop(atom))
            return numbers[atom]

        def used(atoms: Any) -> list[Any]:
            return list(map(name, atoms))

        lines: list[Any] = [defined(jaxpr.invars)]
        for equation in jaxpr.eqns:
            lines += self._operation(equation), used(equation.invars), defined(equation.outvars)
        return repr([*lines, used(jaxpr.outvars)])

    def _operation(self, equation: Any) -> str:
        name, parameters = equation.primitive.name, equation.params
        if name in _WITH_DERIVATIVE:
            body = parameters["call_jaxpr"]
            self.hides_derivatives |= is_users_file(opened(body).debug_info.func_filename)
            return self._text((name, body))
        if name == "reduce":  # It has the function beside that function's trace.
            parameters = parameters | {"computation": None}
        self.hides_values |= name == "ffi_call"
        return self._text((name, parameters))

    def _text(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if is_jaxpr(value):
            return self.digest(value, getattr(value, "consts", ()))
        if hasattr(value, "key_shape"):  # A random generator's implementation.
            return value.name
        if isinstance(value, dict):
            value = sorted(value.items())
        if isinstance(value, tuple | list):
            return f"({', '.join(map(self._text, value))})"
        if isinstance(value, set | frozenset):
            return repr(sorted(map(self._text, value)))
        if isinstance(value, jax.core.Tracer):  # The code closes over a value of an outer trace.
            return self._hidden(value)
        if hasattr(value, "dtype") and hasattr(value, "__array__") and not isinstance(value, type):
            return array_digest(value)
        if (callable(value) and not _is_plain(value)) or " at 0x" in repr(value):
            return self._hidden(value)
        return repr(value)

    def _hidden(self, value: Any) -> str:
        self.hides_values = True
        return type(value).__name__


def _type(aval: Any) -> Any:
    return (str(aval.dtype), aval.shape) if hasattr(aval, "dtype") else str(aval)


def _is_plain(value: Any) -> bool:
    """Callable, but no code: a scalar type, or a mesh, which can decorate a function."""
    return isinstance(value, type | jax.sharding.Mesh | jax.sharding.AbstractMesh)
