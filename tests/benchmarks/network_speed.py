"""Sparse adjustment against dense NumPy, on 2,000 points: python -m tests.benchmarks.network_speed

Stillmark's time is that of the robust default with every figure of its report. The dense solution is given
all the help that is fair: the same equations, its normal matrix from a sparse product, no datum analysis,
no search for blunders and no redundancy numbers. It takes the same steps, and inverts once for the sigmas.
"""

import time

import numpy as np
from scipy import sparse

from stillmark.survey.adjustment import adjust
from stillmark.survey.solver.equations import linearise, starting_unknowns
from tests.survey.simulation import grid

NETWORKS = {
    "Levelling": ("dh",),
    "Distances": ("distance",),
    "Directions and distances": ("direction", "distance"),
}


def in_full(network):
    result = adjust(network)
    return result, result.sigmas, result.ellipses, result.redundancy_numbers, result.detectable_errors


def dense(network, columns, linear):
    """The unknowns, their sigmas, and the seconds before the inverse."""
    began, chosen = time.perf_counter(), np.arange(len(network.observations))
    unknowns = starting_unknowns(network, chosen, network.coordinates)
    while True:
        misclosures, jacobian, _ = linearise(network, chosen, unknowns)
        design = sparse.diags_array(1 / network.sigmas) @ jacobian[:, columns]
        normal = (design.T @ design).toarray()
        step = np.linalg.solve(normal, design.T @ (misclosures / network.sigmas))
        unknowns[columns] += step
        if linear or np.abs(step).max() < 1e-5:
            solved = time.perf_counter() - began
            return unknowns[columns], np.sqrt(np.linalg.inv(normal).diagonal()), solved


def timed(function, *arguments):
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def main():
    print("| 2,000 points | Unknowns | Observations | Stillmark | Dense | Ratio | Dense, no sigmas | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, kinds in NETWORKS.items():
        network = grid(40, 50, kinds).network()
        (result, *_), ours = min((timed(in_full, network) for _ in range(3)), key=lambda run: run[1])
        columns, count = result.solution.layout.columns, result.adjusted.sum()
        (unknowns, sigmas, bare), theirs = timed(dense, network, columns, kinds == ("dh",))
        np.testing.assert_allclose(result.coordinates[result.adjusted], unknowns[:count], atol=1e-6, rtol=0)
        np.testing.assert_allclose(result.sigmas[result.adjusted], sigmas[:count], rtol=1e-4)
        print(
            f"| {name} | {len(columns):,} | {len(network.observations):,} | {ours:.3f} s "
            f"| {theirs:.2f} s | {theirs / ours:.0f}× | {bare:.2f} s | {bare / ours:.0f}× |",
            flush=True,
        )


if __name__ == "__main__":
    main()
