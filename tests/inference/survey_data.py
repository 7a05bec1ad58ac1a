"""The bundled income survey with a made-up design, as ``tests/reference/survey.R`` reads it."""

import sys

import numpy as np
from scipy.linalg import hadamard

import intervalstats as ism


def survey():
    data = ism.datasets.load_income()
    row = np.arange(len(data))
    stratum = row * 7 // len(data)
    psu = row % (2 + stratum % 3)  # the labels repeat across strata
    data = data.assign(
        party=np.array([*"dddirrr"])[data.PID],
        m=np.log(data.income_lo + 1000.0),
        w=500 + 40 * data.educ + 300 * (row % 5),
        stratum=stratum,
        psu=psu,
        domain=((data.age > 30) & ~((stratum == 0) & (psu == 1))).astype(int),
        village=np.sqrt(row * 37 % len(data) / 6).astype(int),  # 13 clusters of 6 to 138 rows
        population=4 + stratum,
        lonely=np.where((stratum == 1) & (psu == 0), 7, stratum),
    )
    halves = hadamard(16)[1 + stratum + 7 * (psu > 1)] * (1 - 2 * (psu % 2))[:, None]
    return data.assign(**{f"rep{r}": data.w * (1 + half / 2) for r, half in enumerate(halves.T)})


if __name__ == "__main__":
    survey().to_csv(sys.stdout, index=False)
