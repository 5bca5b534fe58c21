"""Whether the fused engine runs on this GPU with the CPU's bits, and how fast.

    python benchmarks/gpu.py [--small]

It needs no install where JAX, Equinox, Optax, llvmlite, cuda-bindings, lazy-loader and psutil
are present. It exits with status 1 if a kernel fails or gives other bits. `--small` is a quick run,
for a machine with no GPU.
"""

import argparse
import functools
import sys
import time
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import jax
import llvmlite
import numpy as np
import yardsticks
from timing import race, simulation

import nsbjax as nsb

SECONDS = 55  # After which a learner starts no more cells, so that all end within five minutes.
LONGEST_CALL = 12  # Seconds. A cell that may take longer is left out.
gradual, quadratic = nsb.scenarios.gradual, nsb.scenarios.switching_quadratic

# Each learner's problem, its horizon, and the hand-tuned JAX version if there is one.
WORK = {
    nsb.RestartUCB: (gradual, 10_000, yardsticks.in_jax),
    nsb.TewaSE: (functools.partial(quadratic, dim=2), 5000, None),
    nsb.CExO: (functools.partial(quadratic, noise_std=0, low=0), 100, None),
}


def same_bits(learner, env, seeds):
    def regret_on(device):
        with jax.default_device(device):
            return np.asarray(nsb.simulate(learner, env, seeds=seeds, engine="fused").regret)

    here, on_cpu = regret_on(jax.devices()[0]), regret_on(jax.devices("cpu")[0])
    differing = (here.view("u4") != on_cpu.view("u4")).any(axis=-1).sum()
    print(f"\n{learner.label}: {differing} of {seeds} seeds differ from the CPU's in any bit.\n")
    return not differing


def print_rates(learner, env, by_hand, counts):
    """The fused engine goes first, so that a slow rival cannot use up its time."""
    contenders = {
        engine: functools.partial(simulation, learner, env, engine=engine, checkpoints=1)
        for engine in ("fused", "scan")
    }
    if by_hand:
        contenders["hand-tuned JAX"] = lambda n: (n * env.horizon, by_hand(env.horizon, n))
    deadline = time.monotonic() + SECONDS
    print("| M rounds/s with seeds |", " | ".join(f"{seeds:,}" for seeds in counts), "|")
    print("|---" + "|--:" * len(counts) + "|")
    for name, contender in contenders.items():
        cells, rate = [], np.inf
        for seeds in counts:
            # More seeds never lower the rate, so the last one bounds this call's time.
            if time.monotonic() > deadline or seeds * env.horizon / rate > LONGEST_CALL:
                cells.append("left out")
            else:
                rate = race({name: contender(seeds)}, repeats=1)[name].rate
                cells.append(f"{rate / 1e6:.4g}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def transformations_agree():
    env = quadratic(200)

    def final(step, engine):
        learner = nsb.BGD(step=step, perturbation=0.2)
        return nsb.simulate(learner, env, seeds=16, engine=engine).regret[:, -1].mean()

    steps = np.array([0.001, 0.01], "f4")
    fused, scan = (jax.jit(jax.vmap(functools.partial(final, engine=e))) for e in ("fused", "scan"))
    agree = np.allclose(fused(steps), scan(steps), rtol=1e-3)
    print(f"\nUnder jit and vmap, the engines {'agree' if agree else 'DIFFER'}.")
    return agree


def main(small):
    device = jax.devices()[0].device_kind
    print(f"{device}, with jax {jax.__version__} and llvmlite {llvmlite.__version__}")
    counts = [16] if small else [1024, 4096, 16384, 65536, 262144]
    sound = True
    for kind, (scenario, horizon, by_hand) in WORK.items():
        env = scenario(100 if small else horizon)
        learner = kind.tuned(env)
        try:
            sound &= same_bits(learner, env, counts[0])
            print_rates(learner, env, by_hand, counts)
        except Exception:  # Time on a GPU is dear, so the other learners still run.
            traceback.print_exc()
            sound = False
    return transformations_agree() and sound


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true")
    sys.exit(0 if main(parser.parse_args().small) else 1)
