"""Regret notions, theoretical bounds, statistics and figures."""

import lazy_loader

# Imported on first use, because drawing a report needs no JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["bounds", "metrics"])
