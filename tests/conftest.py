import jax
import pytest


@pytest.fixture
def compilations():
    """A list that grows by one with each program that XLA compiles."""
    seen = []

    def listen(event, *_, **__):
        if "backend_compile" in event:
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
