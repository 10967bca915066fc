"""The papers' experiments, shared by the tests and the benchmarks."""

from itertools import combinations

import numpy as np

# For k regressors: the numbers of rows, each with the most blunders tried.
ROBUST_CELLS = {
    2: {6: 1, 7: 1, 8: 2, 9: 2, 10: 2, 11: 2, 12: 3},
    3: {9: 1, 10: 2, 11: 2, 12: 3, 13: 3},
    4: {9: 1, 10: 2, 11: 2, 12: 3, 13: 3, 14: 3},
}


def robust_design(k, n):
    i = np.arange(1, n + 1)[:, None]
    return np.column_stack([np.ones(n), i**2 * np.sqrt([2, 3, 5, 7][:k]) % 1])


def robust_gain(fitted, k, size, trials=1000, seed=(), scattered=False):
    """Per cent less error than least squares for `fitted(design, y)`, with blunders of `size` (0: none).

    The paper's blunders are all +size. Scattered ones have either sign, and 0.5 to 1.5 times that size.
    """
    gains = []
    for n, most in ROBUST_CELLS[k].items():
        design = robust_design(k, n)
        for count in range(1, most + 1) if size else [0]:
            rng = np.random.default_rng([k, n, count, *seed])
            y = rng.standard_normal((1000, n))[:trials]
            places = np.argsort(rng.random((1000, n)), 1)[:trials, :count]
            factors = rng.choice([-1, 1], places.shape) * rng.uniform(0.5, 1.5, places.shape)
            np.put_along_axis(y, places, size * factors if scattered else size, 1)
            ours, plain = np.array([fitted(design, row) for row in y]), y @ design @ np.linalg.pinv(design)
            gains.append(1 - np.linalg.norm(ours, axis=1).mean() / np.linalg.norm(plain, axis=1).mean())
    return 100 * np.mean(gains)


def levelling():
    """Heights of C and D from four legs: design, observations, weights."""
    design = np.array([[1.0, 0], [-1, 1], [0, 1], [-1, 1]])
    return design, np.array([12.013 - 1.004, 1.516, 10.013 + 2.512, 1.520]), 1 / np.array([2, 1, 2, 1.5])


def gappy_channels(seed, correlation=0.9, gap=20, epochs=1000, channels=4):
    """The complete readings, and a copy with a fifth of the blocks lost."""
    rng = np.random.default_rng(seed)
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(channels))
    states = rng.standard_normal((epochs, channels)) @ root.T
    for t in range(1, epochs):
        states[t] += 0.95 * states[t - 1]
    readings = states + 0.3 * rng.standard_normal(states.shape)
    lost = np.repeat(rng.random((epochs // gap, channels)) < 0.2, gap, axis=0)
    return readings, np.where(lost, np.nan, readings)


def interpolated(table):
    t = np.arange(len(table))
    return np.column_stack([np.interp(t, t[~np.isnan(c)], c[~np.isnan(c)]) for c in table.T])


def gap_error(filled, readings, table):
    return np.sqrt(np.mean((filled - readings)[np.isnan(table)] ** 2))


NETWORK_TRUTH = np.array([-0.029, 0.01, -0.019, -0.04, 0.14, 0.009, -0.02, 0.01, -0.01])
PAPER_BOX = -2 * np.abs(NETWORK_TRUTH), 3 * np.abs(NETWORK_TRUTH)


def network_design():
    """33 distances to three points from ten that lie nearly on one line. cond(A'A) is 2e7."""
    known = np.array(
        [
            [23, 10, 35, 100, -36, 0, 56, -15, -1.7, 75],
            [10, 9.99, 10.01, 10.1, 10.005, 10.01, 9.995, 10.015, 10.008, 10],
            [0.01, 0, -0.01, 0.005, 0, -0.005, 0.01, -0.01, 0.015, -0.005],
        ]
    ).T
    points = np.array([[68, -26, 9], [14, 41, -11], [0, 0, 0]]) - NETWORK_TRUTH.reshape(3, 3)
    design = np.zeros((33, 3, 3))
    for i, point in enumerate(points):
        design[10 * i : 10 * i + 10, i] = (point - known) / np.linalg.norm(point - known, axis=1)[:, None]
    for row, (i, j) in enumerate(combinations(range(3), 2), 30):
        design[row, i] = (points[i] - points[j]) / np.linalg.norm(points[i] - points[j])
        design[row, j] = -design[row, i]
    return design.reshape(33, 9)


SEMIPARAMETRIC_TRUTH = np.array([2.0, -1.0])


def semiparametric_case(seed, n=200):
    """Design, observations, times and the true smooth term."""
    rng, t = np.random.default_rng(seed), np.arange(1, n + 1) / n
    smooth = 2 * np.sin(2 * np.pi * t) + np.sin(6 * np.pi * t)
    design = rng.standard_normal((n, 2))
    design[:, 0] += np.sin(2 * np.pi * t)
    return design, design @ SEMIPARAMETRIC_TRUTH + smooth + 0.5 * rng.standard_normal(n), t, smooth
