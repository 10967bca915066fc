"""Other libraries on one record, whose noise has a sigma of 1. Jumps are pairs of indexes: onset, and report."""

import numpy as np
from changepoint_online import Focus, Gaussian
from filterpy.kalman import KalmanFilter
from padasip.filters import FilterRLS
from river.drift import PageHinkley


def filterpy_kalman(values, gaps, level_noise, rate_noise):
    kalman = KalmanFilter(dim_x=2, dim_z=1)
    kalman.x[0], kalman.H[0, 0], kalman.P = values[0], 1, np.diag([1e4, rate_noise is not None])
    estimates = []
    for value, gap in zip(values, gaps, strict=True):
        kalman.F[0, 1], kalman.Q[0, 0], kalman.Q[1, 1] = gap, gap * level_noise, gap * (rate_noise or 0)
        kalman.predict()
        kalman.update(value)
        estimates.append(kalman.x[0, 0])
    return np.array(estimates)


def padasip_rls(values, factor):
    rls = FilterRLS(1, mu=factor, eps=1e-6, w="zeros")
    weights_before = rls.run(values, np.ones((len(values), 1)))[2][:, 0]
    return np.append(weights_before[1:], rls.w)


def page_hinkley(values, threshold):
    """It does not date a change, so the onset is the report."""
    test, jumps = PageHinkley(threshold=threshold, delta=0.5, min_instances=10), []
    for i, value in enumerate(values.tolist()):
        test.update(value)
        if test.drift_detected:
            jumps.append((i, i))
    return jumps


def focus(values, threshold):
    """FOCuS, started again at each change that it finds."""
    test, first, jumps = Focus(Gaussian()), 0, []
    for i, value in enumerate(values.tolist()):
        test.update(value)
        if test.statistic() > threshold:
            jumps.append((first + test.changepoint()["changepoint"], i))
            test, first = Focus(Gaussian()), i + 1
    return jumps


def mean_since(values, jumps):
    """At each reading, the mean since the onset of the last jump reported so far."""
    first, end = np.zeros(len(values), int), np.arange(1, len(values) + 1)
    for onset, reported in jumps:
        first[reported:] = min(onset, reported)
    sums = np.append(0, np.cumsum(values))
    return (sums[end] - sums[first]) / (end - first)
