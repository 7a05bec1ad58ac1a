"""Stored answers, and the outside data that only some checkouts have."""

import csv
import io
import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

BP_FORMULA = "[dbp_lo,dbp_hi] ~ [sbp_lo,sbp_hi] + [pulse_lo,pulse_hi]"
SHARED = Path(__file__).parents[2] / "shared"


def reference(name):
    return json.loads((Path(__file__).parent / "reference" / name).read_text(encoding="utf-8"))


def shared(path):
    """A file from the folder of peers' data. Its absence skips the test, unless it is required."""
    if not (SHARED / path).exists():
        if os.environ.get("INTERVALSTATS_REQUIRE_PEERS"):
            pytest.fail(f"{SHARED / path} is required")
        pytest.skip("needs the peers' data in ../shared")
    return SHARED / path


def peer_data(name):
    return pd.read_csv(shared(f"data/peers/{name}"))


def peer_cases(name):
    """Parametrise over a peer's answers. Without them, one case remains, to skip or to fail."""
    path = SHARED / "reference" / name
    entries = json.loads(path.read_text(encoding="utf-8"))["entries"] if path.exists() else [None]
    ids = [str((entry or {}).get("id", k)) for k, entry in enumerate(entries)]
    return pytest.mark.parametrize("case", entries, ids=ids, indirect=True)


def close(actual, expected, tolerance=1e-9):
    """Equal to within a share of the largest expected value."""
    expected = np.asarray(expected, dtype=float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0) or 1
    np.testing.assert_allclose(np.asarray(actual, dtype=float), expected, 0, tolerance * size)


def printed(table):
    """The numbers that a summary prints after each label, in full precision."""
    number = re.compile(r"-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)")
    rows = filter(None, csv.reader(io.StringIO(table.as_csv())))
    return {row[0]: [float(x) for x in number.findall(" ".join(row[1:]))] for row in rows}


def seeds(number):
    return pytest.mark.parametrize("seed", range(number))
