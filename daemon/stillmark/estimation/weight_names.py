"""The robust weight functions by name, with their usual constants. Loads neither NumPy nor numba."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from stillmark.errors import InputError

HUBER, L1, L1_L2, ANDREWS, HAMPEL, WELSCH, TUKEY, DANISH, FAIR, GEMAN_MCCLURE, IGG, IGG3, CAUCHY = range(13)

# In units of the noise's standard deviation. The order is that of the codes above.
USUAL_CONSTANTS: dict[str, tuple[float, ...]] = {
    "huber": (1.345,),
    "l1": (),
    "l1-l2": (),
    "andrews": (1.339,),
    "hampel": (1.5, 3.0, 6.0),
    "welsch": (2.9846,),
    "tukey": (4.6851,),
    "danish": (1.5,),
    "fair": (1.3998,),
    "geman-mcclure": (),
    "igg": (1.5, 2.5),
    "igg3": (1.5, 3.0),
    "cauchy": (2.3849,),
}
NAMES = tuple(USUAL_CONSTANTS)

_OTHER_SPELLINGS = {
    "huber": ("hubert",),
    "l1": ("lad", "l1norm", "leastabsolute", "leastabsolutedeviations"),
    "l1-l2": ("pseudohuber",),
    "andrews": ("andrew", "andrewwave", "andrewswave", "sine"),
    "welsch": ("welsh", "leclerc"),
    "tukey": ("bisquare", "biweight", "tukeybiweight", "tukeybisquare"),
    "geman-mcclure": ("gm", "geman", "germanmcclure"),
    "igg": ("igg1", "iggi"),
    "igg3": ("iggiii",),
    "cauchy": ("lorentzian",),
}


class WeightFunction(NamedTuple):
    """A weight function with its constants. Kernels take `code` and `constants`."""

    name: str
    code: int
    constants: tuple[float, float, float]
    """Always three, padded with zeros, so that all functions share one compiled signature."""

    @property
    def redescends(self) -> bool:
        """Whether a large residual's pull falls back to zero. Such a function needs a robust start."""
        return self.code not in (HUBER, L1, L1_L2, FAIR)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


_BY_SPELLING = {_letters(other): name for name in NAMES for other in (name, *_OTHER_SPELLINGS.get(name, ()))}


def canonical_name(name: str) -> str | None:
    """The name in `NAMES` that a spelling stands for, or None."""
    return _BY_SPELLING.get(_letters(name))


def weight_function(name: str, constants: float | Sequence[float] | None = None) -> WeightFunction:
    """Look a weight function up, in any letter case or common spelling.

    >>> weight_function("IGG III")
    WeightFunction(name='igg3', code=11, constants=(1.5, 3.0, 0.0))
    >>> weight_function("bisquare", 3.44).constants
    (3.44, 0.0, 0.0)
    """
    if (found := canonical_name(name)) is None:
        raise InputError(f"there is no weight function {name!r}; choose from {', '.join(NAMES)}")
    chosen = USUAL_CONSTANTS[found] if constants is None else _checked(found, constants)
    first, second, third = (*chosen, 0.0, 0.0, 0.0)[:3]
    return WeightFunction(found, NAMES.index(found), (first, second, third))


def _checked(name: str, constants: float | Sequence[float]) -> tuple[float, ...]:
    given = (float(constants),) if isinstance(constants, int | float) else tuple(map(float, constants))
    usual = USUAL_CONSTANTS[name]
    if len(given) != len(usual):
        wanted = f"{len(usual)} (usually {', '.join(map(str, usual))})" if usual else "none"
        raise InputError(f"{len(given)} constants were given for {name}, which takes {wanted}")
    if not all(low < high for low, high in pairwise((0.0, *given, math.inf))):
        raise InputError(f"the constants of {name} must be positive, finite and increasing, not {given}")
    return given
