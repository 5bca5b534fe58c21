"""What the GPU's kernels spill and how much scratch they take. It needs `ptxas`, but no GPU.

python benchmarks/registers.py
"""

import re
import subprocess
import tempfile
from pathlib import Path

import nsbjax as nsb
from nsbjax.compiler import calling, ptx
from nsbjax.compiler.plan import Mapping, planned
from nsbjax.compiler.storage import Storage
from nsbjax.core.precision import in_working_precision
from nsbjax.simulation.checkpoints import checkpoint_rounds
from nsbjax.simulation.episode import Episode
from nsbjax.simulation.job import Job

HORIZON = 10_000
quadratic = nsb.scenarios.switching_quadratic
WORK = {
    "RestartUCB, d = 2, K = 20": (nsb.RestartUCB, nsb.scenarios.gradual(HORIZON)),
    "RestartUCB, d = 50, K = 200": (
        nsb.RestartUCB,
        nsb.scenarios.abrupt(HORIZON, arms=200, dim=50),
    ),
    "TEWA-SE, d = 2": (nsb.TewaSE, quadratic(HORIZON, dim=2)),
    "cExO, d = 1": (nsb.CExO, quadratic(HORIZON, noise_std=0, low=0)),
}


def spilled_bytes(plan):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx.to_ptx(plan))
        command = ["ptxas", "-v", "-arch=sm_90", "kernel.ptx"]
        report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return sum(map(int, re.findall(r"(\d+) bytes spill stores", report.stderr)))


if __name__ == "__main__":
    for name, (kind, env) in WORK.items():
        episode = Episode(HORIZON, checkpoint_rounds(200, HORIZON), HORIZON)
        job = Job.of(*in_working_precision((kind.tuned(env), env, episode)))
        source, _ = calling.trace(job.episode, job.argument_types)
        plans = planned(*source).mapped(Mapping.PAIRS), planned(*source, ptx.WARP, Storage.PADDED)
        cells = [*map(spilled_bytes, plans), *(plan.scratch.size for plan in plans)]
        print(f"| {name} |", " | ".join(f"{cell:,}" for cell in cells), "|", flush=True)
