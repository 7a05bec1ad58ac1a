"""The bundled income survey with a made-up design, as ``tests/reference/survey.R`` reads it."""

import sys

import numpy as np

import intervalstats as ism


def survey():
    data = ism.datasets.load_income()
    row = np.arange(len(data))
    stratum = row * 7 // len(data)
    psu = row % (2 + stratum % 3)  # the labels repeat across strata
    return data.assign(
        party=np.array([*"dddirrr"])[data.PID],
        m=np.log(data.income_lo + 1000.0),
        w=500 + 40 * data.educ + 300 * (row % 5),
        stratum=stratum,
        psu=psu,
        domain=((data.age > 30) & ~((stratum == 0) & (psu == 1))).astype(int),
    )


if __name__ == "__main__":
    survey().to_csv(sys.stdout, index=False)
