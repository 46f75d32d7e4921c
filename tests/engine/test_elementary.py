"""The kernels' own exp and log1p, against mpmath."""

import mpmath
import numpy as np

from fastlin_ext import compiled


def tabulate(x):
    decays, logs = np.empty_like(x), np.empty_like(x)
    compiled.tabulate(x, len(x), decays, logs)
    return decays, logs


def ulps(found, function, x):
    with mpmath.workprec(120):
        exact = np.array([float(function(mpmath.mpf(value))) for value in x.tolist()])
    return np.max(np.abs(found - exact) / np.spacing(exact))


def test_exp_is_right_to_a_few_ulp():
    seams = (np.arange(200) + 0.5) * np.log(2)
    x = np.r_[np.linspace(-709, 708, 1600), np.geomspace(1e-20, 2, 800), seams]
    assert ulps(tabulate(x)[0], lambda value: mpmath.exp(-value), x) <= 3


def test_log1p_is_right_to_a_few_ulp():
    seams = 2 ** (np.arange(40) + 0.5) - 1
    x = np.r_[np.linspace(0, 4, 800), np.geomspace(1e-300, 1e299, 800), seams]
    assert ulps(tabulate(x)[1], mpmath.log1p, x) <= 3


def test_exp_underflows_to_zero():
    decays, _ = tabulate(np.array([0, 746, 1e3, 1e5, 1e10, 1e17, 1e300, np.inf]))
    assert decays.tolist() == [1] + [0] * 7
