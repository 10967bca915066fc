"""The covariate model's constants, each with its meaning and its origin.

*Convention* is a usual statistical choice. *Design* follows from what must be covered, and results barely depend
on it. *Tuned* was chosen on the simulated records of the tests and on the ICOLD arch dam.
"""

import numpy as np

from stillmark.times import DAY

# fmt: off
DRIFT_MODELS = np.array([    # Design: from rigid to a random walk. Variances are in units of the noise's.
    # the level's variance a reading, the slope's, the AR(1) term's variance, and its time constant in readings
    (0.0,  0.0,   0.0,   1.0),
    (1e-4, 0.0,   0.0,   1.0),
    (1e-2, 0.0,   0.0,   1.0),
    (0.5,  0.0,   0.0,   1.0),
    (30.0, 0.0,   0.0,   1.0),
    (0.0,  1e-7,  0.0,   1.0),
    (0.0,  1e-4,  0.0,   1.0),
    (0.1,  0.1,   0.0,   1.0),
    (5e-3, 0.0,   2.0,   5.0),
    (5e-3, 0.0,   15.0,  25.0),
    (2e-2, 0.0,   100.0, 8.0),
    (5e-2, 0.0,   1e3,   25.0),
    (1e-2, 0.0,   300.0, 100.0),
])
DIFFUSE_LEVEL = 1e10         # Convention: the prior variance of the drift's level
DIFFUSE_SLOPE = 1e-2         # Tuned: that of its slope
STEP_VARIANCE = 100.0        # Design: what a jump adds to the level's variance, to forget the old level
SLOPE_RESTART = 1e-3         # Tuned: what a step adds to the slope's variance

DIFFUSE_PRIOR = 1e8          # Convention: the prior variance of a load's linear effect over its range
FIRST_PRIOR = 30.0           # Tuned: that of any other term, until the data say more
LEAST_PRIOR = 3.0            # Tuned: so that a term which was shrunk can come back
FAMILY_WEIGHT = 0.2          # Tuned: how many coefficients a term's family counts for in that term's prior
PRIOR_ROUNDS = 10            # Design: rounds of MacKay's fixed point in a refit
REFIT_SHARE = 12             # Design: a refit is due when the record has grown by one part in this many
LONGEST_UNFITTED = 1000      # Design: or by this many readings

SURPRISE = 4.0               # Convention: sigmas beyond which a reading waits for the tracker's decision
HEARING_EVERY = 16           # Design: readings after which the tracker is heard in any case
UNKNOWN_LEVERAGE = 100.0     # Design: an effect is unknown if β makes a prediction ten times less precise
FIRST_READINGS = 12          # Design: too few to know the noise from
MATURE = 50                  # Design: readings before a model may be frozen, or bridge a missing covariate
NOISE_MEMORY = 100.0         # Design: readings; the noise's variance is then known to 10%
NOISE_CLIP = 3.0             # Convention: sigmas at which an innovation is clipped, for the noise
EFFECT_MEMORY = 2000.0       # Design: readings, for the weak correlation that shows a covariate's errors

MEANS = 8                    # Tuned: moving means of each load, spaced geometrically
SHORTEST_MEAN = 1.5          # Design: in the covariate's intervals
LONGEST_MEAN = 180.0 * DAY   # Design: the thermal inertia of a thick dam
MEAN_SPANS = 3.0             # Convention: time constants after which a mean has forgotten its start
POLYNOMIAL_MARGIN = 0.1      # Design: the share of its range beyond which a polynomial becomes its tangent
INTERACTING = 3              # Design: loads among which products are formed; their number grows as the square

WILD_STRIDES = 10.0          # Design: a leap of this many usual changes, far out of range, may be a fault code
STRIDE_MEMORY = 50.0         # Design: readings over which a load's usual change and age are averaged
STUDENT_FREEDOM = 5.0        # Convention: of the t likelihood that weighs a doubted covariate
LARGEST_PRIOR_ODDS = 3.0     # Design: log odds for or against a load's doubted readings, from its past
LAPSE_STRIDES = 3.0          # Design: with a load missing, a jump must be this many of the effect's largest changes
LEARNING_SIGMAS = 40.0       # Tuned: over √n, the largest step that a model of n readings makes by its own error
PLAIN_SIGMAS = 0.7           # Design: an estimate is preferred to its reading if it halves the variance
LAPSE_SIGMAS = 3.0           # Tuned: how wrong the moving means may come out of a lapse
# fmt: on
