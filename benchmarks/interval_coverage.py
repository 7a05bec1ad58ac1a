"""How often intervals cover the truth: ``python benchmarks/interval_coverage.py family [samples]``.

A family is a module in ``studies``. Each of its ``STUDIES`` draws one sample and says which
intervals held the truth, and how wide they were. Every sample has its own seed.
"""

import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed


def one_sample(family, seed):
    found = {}
    for study in importlib.import_module(f"studies.{family}").STUDIES:
        found |= study(np.random.default_rng(seed))
    return found


def main(family, samples=1000):
    samples = int(samples)
    found = Parallel(-1)(delayed(one_sample)(family, seed) for seed in range(samples))
    print(f"{samples:,} samples. At 95% the error of a share is {(0.0475 / samples) ** 0.5:.1%}.\n")
    print("| Interval | Coverage, or mean width |\n|---|--:|")
    for name, values in pd.DataFrame(found).astype(float).items():
        value = values.median() if name.endswith("median width") else values.mean()
        print(f"| {name} | {value:{'.4g' if name.endswith(' width') else '.1%'}} |")


if __name__ == "__main__":
    families = sorted(path.stem for path in Path(__file__).parent.glob("studies/[a-z]*.py"))
    if len(sys.argv) < 2 or sys.argv[1] not in families:
        sys.exit(f"Name a family: {', '.join(families)}.")
    main(*sys.argv[1:])
