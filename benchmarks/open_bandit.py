"""The interval of `replay` on real logs, in which a few propensities are tiny.

python benchmarks/open_bandit.py FILE

FILE is your copy of bts/men/men.csv from the 10,000-row sample of the Open Bandit Dataset (Saito,
Aihara, Matsutani and Narita, 2021). It may be gzipped.
"""

import argparse

import numpy as np

import nsbjax as nsb

SEEDS = 64

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    logs = nsb.data.read_logs(
        parser.parse_args().file, arm="item_id", reward="click", propensity="propensity_score"
    )
    found = nsb.data.replay(nsb.UniformRandom(), logs, seeds=SEEDS)
    weights = 1 / np.asarray(logs.propensities, np.float64)
    print(f"Rows: {found.rows:,}")
    print(f"The largest share of the inverse propensities: {weights.max() / weights.sum():.1%}")
    print(f"Estimate: {found.reward:.4f}, with a standard error of {found.standard_error:.4f}")
    print(f"Interval: {found.low:.4f} to {found.high:.3f}")
