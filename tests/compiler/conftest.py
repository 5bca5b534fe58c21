import jax
import pytest


@pytest.fixture
def no_cpu_backend(monkeypatch):
    """As with `JAX_PLATFORMS=cuda`, where asking for the CPU by name raises."""
    default = jax.local_devices()

    def devices(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu. Available backends are ['cuda']")
        return default

    monkeypatch.setattr(jax, "devices", devices)
    monkeypatch.setattr(jax, "local_devices", devices)
