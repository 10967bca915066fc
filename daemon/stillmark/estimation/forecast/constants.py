"""The forecast's constants, each with its origin. Evidence is a log-likelihood ratio.

"Simulated" means chosen on the records of tests/engine/slopes.py, with another seed than the published figures.
"Real" means chosen with the real slope, half of the metal ruptures and the surging landslide in view.
"""

import numpy as np

# The trigger

SIGMAS = 3.0
"""A change of speed is clear of the noise. By convention."""
RISE = 1.4
"""The newest speed over the oldest, or over the fastest before. Derived: what SPEED_UP shows between block means."""
UNUSUAL = 5.5
"""A change of speed over the geometric mean of such changes. Derived: three sigmas, where they are normal."""
STEEP = 2.0
"""A rise that fires whatever is usual, if its inverse velocities fall nearly in line. Derived: a true line drops 1.8
times as far between the older two as between the newer two, and 3 is allowed."""
MEMORY, LEARNT = 128, 8
"""The spans over which a time scale remembers what is usual, and those that it needs first. Simulated."""
SETTLED = 40
"""Over this many first readings the noise is poorly known, and swollen by the very acceleration that is sought."""

# The models

FEWEST = 6
"""Increments in a window: twice the law's parameters."""
WIDEST_GAP = 0.4
"""The share of a window that one increment may span. Movement across a gap says nothing of its shape."""
WALKS = np.array([0.0, 3.0, 20.0, 150.0, 1e3, 1e4, 1e5, 1e7])
"""A grid for the variance of a random walk over the window, against that of the fullest block's mean."""
OTHER_EXPONENTS = (0.5, 2.5)
"""Beside p = 1, they count as evidence of failure. They are Voight's α = 3, and 1.4, which is nearly exponential."""
CHANGES, CHANGE_PRICE = 4, 5.0
"""The most steps and changes of rate in a null model, and the evidence that each after the first must earn.
Derived: the log of the number that it can choose from."""

# `accelerating`

SPEED_UP, OVER_STEADY, OVER_CHANGES = 1.8, 5.0, 4.0
"""The least growth of the speed in a window, and its evidence against those null models. Simulated."""
SLOWED, FASTER = 0.6, 1.05
"""Against the greatest speed so far: the ground has slowed, or has got faster. Simulated."""
REFIT = 0.1
"""Fits are this share of the time left apart, or of the acceleration's age if that is less."""

# `forecast`

FORECAST_SPEED_UP, OVER_PARABOLA, OVER_CYCLE = 2.3, 2.0, 2.0
"""What a forecast needs as well. Derived: up to twice the speed, a parabola or a season bends as the law does."""
CREEP, OVER_CYCLE_AFTER_CREEP = 1 / 3, -1.0
"""After movement at less than this share of the present speed, the law need only match a cycle. Real."""
BEYOND_DOUBT, FEW = 10.0, 20
"""With less evidence against changes of rate, the rise must be novel and span more than a few increments:
the start of a surge is often smooth. Real."""
GROWN = 1.5
"""Once the speed has grown this much since `accelerating`, the law need only match changes of rate. Simulated."""
LONG = 3.0
"""The longest window that dates a failure is the first in which the speed grew this much. Real."""
EXPONENTS = ((0.4, 0.15), (0.65, 0.15), (1.0, 0.35), (1.6, 0.35))
"""p = 1 / (α − 1) and its prior, for α from 3.5 to 1.6. Real."""
OVER_LINE = 3.0
"""The evidence with which p < 1 overrules the inverse-velocity line of the longest window."""
FLATTENING = 0.25
"""A mean exponent p over 1 puts the date off by only this power of p: ground breaks before such a law does. Real."""
LAW_ERROR = 0.7
"""The sigma of the log of the time left, for a perfect fit: a factor of 4 at 95%. That covers a failure
at 1.3 times the present speed, or a turn to α = 5. Real."""
PROVEN = 100.0
"""Until the speed has grown this much, `earliest` comes sooner: ground that has not yet survived a great
speed-up may be brittle. Real."""
UPDATE = 0.05
"""A forecast is sent again once this share of the time left has passed, or half the time to `earliest`."""
