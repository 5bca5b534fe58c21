import threading

import jax
import jax.numpy as jnp
import pytest

from nsbjax.studies.execution.background import interleaved


def test_streams_run_at_once_and_each_keeps_its_order():
    meeting = threading.Barrier(2, timeout=60)  # One stream alone could not pass it.

    def stream(name):
        for number in range(3):
            if name != "c":
                meeting.wait()
            yield name, number

    items = list(interleaved([stream(name) for name in "abc"], at_once=2))
    assert sorted(items, key=lambda item: item[0]) == [(n, i) for n in "abc" for i in range(3)]


def test_a_streams_error_reaches_the_caller_and_no_more_streams_begin():
    begun = []

    def stream(name):
        begun.append(name)
        raise OSError(name)
        yield

    with pytest.raises(OSError, match=r"^a$"):
        list(interleaved([stream(name) for name in "abc"], at_once=1))
    assert begun == ["a"]


def test_streams_see_the_callers_precision():
    with jax.enable_x64(True):
        streams = [(jnp.zeros(()).dtype for _ in range(1)) for _ in range(2)]
        assert list(interleaved(streams, at_once=2)) == ["float64", "float64"]
