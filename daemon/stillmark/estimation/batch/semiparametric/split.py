"""Shares out what both the parameters and the smooth term could explain.

A penalty leaves some terms free, such as a constant and a trend. Where the design holds one of them too,
the model is not identifiable. The term then goes to the parameters, and S is kept orthogonal to it.
A constant that the design cannot build stays whole in S, so that an offset does not pass for a trend.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.estimation.batch.triangle import full_rank_triangle, triangle_of

_SAME = 1e-7
"""A free term within this angle of the design's span lies in it."""


class Settled(NamedTuple):
    coefficients: Floats
    transfer: Floats
    """The derivative of those by the estimates they came from."""
    own_cofactors: Floats
    """The part of their cofactor matrix that comes from the shared terms."""
    shared_leverages: Floats
    """What the shared terms add to each fitted value's cofactor."""


class Split:
    def __init__(self, design: Floats, free: Floats) -> None:
        """`free` holds the free terms as columns."""
        p = design.shape[1]
        self.design, self.recipes = design, np.zeros((p, 0))
        self.kept = np.arange(p)
        """The columns to estimate beside the free terms."""
        if p == 0:
            return
        full_rank_triangle(design)
        if free.shape[1] == 0:
            return
        triangle = triangle_of(np.column_stack([design, free]))
        to_unit = np.linalg.inv(np.linalg.qr(triangle[:, p:], mode="r"))
        _, sines, turns = np.linalg.svd(triangle[p:, p:] @ to_unit)
        shared = np.append(sines, np.zeros(len(turns) - len(sines))) < _SAME
        self.recipes = np.linalg.solve(triangle[:p, :p], triangle[:p, p:] @ to_unit @ turns[shared].T)
        """Each column holds the coefficients that build one shared term."""
        shares = self.recipes * np.linalg.norm(triangle[:p, :p], axis=0)[:, None]
        for term in range(shares.shape[1]):
            pivot = int(np.argmax(np.abs(shares[:, term])))
            shares -= np.outer(shares[:, term], shares[pivot] / shares[pivot, term])
            self.kept = self.kept[self.kept != pivot]

    def settle(self, estimates: Floats, observed: Floats, weights: Floats) -> Settled:
        """All coefficients, from the estimates for the kept columns."""
        shared = self.design @ self.recipes
        means = np.average(shared, axis=0, weights=weights) * _lacks_constant(shared)
        own = shared - means
        cofactors = np.linalg.inv((own.T * weights) @ own)
        # The residuals are orthogonal to the shared terms, so L − B·X holds as much of them as S does.
        taker, kept = self.recipes @ cofactors, self.design[:, self.kept]
        chooser = np.eye(len(self.recipes))[:, self.kept]
        return Settled(
            coefficients=chooser @ estimates + taker @ ((weights * (observed - kept @ estimates)) @ own),
            transfer=chooser - taker @ ((own.T * weights) @ kept),
            own_cofactors=taker @ self.recipes.T,
            shared_leverages=np.einsum("ij,ij->i", own @ cofactors, own) - means @ cofactors @ means,
        )


def _lacks_constant(terms: Floats) -> bool:
    ones = np.ones(len(terms))
    return bool(terms.size and np.abs(ones - terms @ np.linalg.lstsq(terms, ones)[0]).max() > 100 * _SAME)
