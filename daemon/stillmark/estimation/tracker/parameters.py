"""The tracker's constants, but for the grid of base models in `models`.

Sizes are in sigmas of the noise, and memories in readings, unless said. A hazard is a probability per reading.
The letter gives the origin:

    D  derived, as the comment says          C  a convention, or a choice about what to report
    S  fitted to the simulated records       R  fitted to real ones: GNSS stations, a landslide, rock cracks
"""

import numpy as np

# Shared
FAR_OUT = 3.5  # C  Iglewicz and Hoaglin's (1993) limit for an outlier
CLIP = 3.0  # C  no reading adds more than this to a running scatter; one within it is back on the track
SHORT_MEMORY = 100.0  # D  gives a variance to 10%
MEMORY = 350.0  # D  to 5%
LONG_MEMORY = 1000.0  # D  holds ten events of a kind that one reading in a hundred shows
PRECISION = 1e-13  # D  noise below this share of the signal is rounding: 500 times a double's
TRACE, TINY = 1e-6, 1e-300  # C  a share, and a number, that only keep a divisor from zero
LATEST = 3  # D  the fewest readings whose median withstands a blunder
UNLIKELY, RULED_OUT = 0.05, 0.01  # C  probabilities

# The start
WARM_UP = 12  # C  readings over which the bank is run again at each new one
FIRST_ONSET = 4  # D  before this reading, a step cannot be told from blunders
DWARFS = 50.0  # C  so far beyond the others, one reading is a blunder even at the start or in a lurch
GENEROUS = 1.3  # S  factor on the first noise variance: too low a guess does lasting harm, too high does not
ONE_WAY = 0.6  # S  the moves one way must exceed the others by this share, for a first slope
SPOILT = 40.0  # D  times the median squared difference: 4.3 sigma, and so a step or a blunder
LIKE_SIZE = 10.0  # C  squared changes within this factor of the least are all noise
FIRST_RATE = 0.035  # S  the prior's sigma, per reading
FIRST_ACCELERATION = 1e-5  # S  likewise
SETTLING = 40.0  # C  readings until the noise and the rate count as known

# Blunders
FIRST_BLUNDER_SHARE = 0.01  # C  as usual in surveying; it may fall to a tenth of this
MOST_BLUNDERS = 0.3  # C
FIRST_BLUNDER_WIDTH = 8.0  # S  of their Cauchy density
NARROWEST_BLUNDERS = 2.5  # D  narrower, it would vie with the normal
WIDEST_BLUNDERS = 20.0  # S
LONGEST_BURST = 5  # C  readings that may leave the track together, and yet be blunders
LONGEST_DEPARTURE = 14  # S  readings for which the track before is kept
PRECEDENT_MARGIN = 2.0  # C  a movement this many times the largest that came back is unprecedented

# Change hypotheses
FIRST_STEP_HAZARD = 1e-3  # C  it may fall to a tenth of this
USUAL_STEP = 5.0  # S  the prior's sigma
AFTERSHOCK_HAZARD = 0.02  # S  of a step just after another
RETURN_HAZARD = 0.05  # S  of going back to the track
BEND_HAZARD = 1.3e-4  # S
GENTLE_BEND = 0.03  # S  change of rate, per reading
SHARP_BEND = 0.12  # S  likewise; the two are tried in turn
BEND_EVERY = 12  # C  readings between bends that nothing has provoked
NOISE_HAZARD = 1e-4  # S
NOISE_EVERY = 8  # C  likewise
LONGEST_GAP = 20.0  # C  a longer gap, in readings, makes a change no likelier
LURCH_HAZARD = 3e-4  # R
LURCH_AGAIN = 0.3  # R  the hazard just after a lurch
LURCH_MEMORY = 20.0  # R  over which that fades
LURCH_PAUSES = 0.25  # R  the share of readings at which lurching ground stands still
LURCH_RATE_MEMORY = 2.5  # C  so that a lurch is in the rate by its fourth reading

# Switching between base models
SWITCH_TO_SUPPLER = 2e-4  # S  a hazard
SWITCH_TO_STIFFER = 1e-3  # S  higher, as a stiff model gains slowly even when it is right
SWITCH_AFTER_CYCLE = 0.05  # S  what counted against stiff models was the cycle just found
BEATEN = 0.1  # C  a model starts again when it has this share left of the weight that it would start with
DEPOSED = 0.002  # C  a change hypothesis has won when its base has this share of its weight
ALIKE = 0.1  # C  two hypotheses are one when they differ by this share of a variance
OWN_UNCERTAINTY = 0.4  # S  the share of its covariance that a model keeps when it starts again

# Voight's law, in an extended filter
CREEP_GUARD = 2.0  # S  a rate within about this many variances of zero does not grow
FASTEST_CREEP = 0.2  # D  growth of the rate per reading, up to which a linear step holds to 2%
CREEP_SLACK = 1e-3  # S  the acceleration's relative variance while the rate grows e-fold
CREEP_MARGIN = 1.6  # S  factor on the variance, as the law never holds exactly

# The mixture
NEGLIGIBLE = 4e-4  # C  a posterior that has no say
BRIEFEST_WANDER = 3.0  # C  wander with a shorter memory counts as the sensor's noise
WANDER_DOUBT = 0.25  # C  the probability that it is the ground's after all
NEAR = 4.0  # C  variances: within two sigmas of the leader, a hypothesis has its full say
RIVAL = 0.03  # C  of the leader's posterior: with less, it has no say in the rate
WIDEST = 1000.0  # S  an unlikely one adds at most this many times the leader's variance to the signal's
WILDEST = 60.0  # S  no hypothesis adds more than this many times the leader's variance to the rate's

# The sensor
STUCK_RUN = 12  # C  equal readings in a row, on a channel that never repeats itself
STUCK_FACTOR = 40.0  # D  further ones for each that is usual: a geometric run passes that once in e⁴⁰
OFTEN_REPEATS = 1.5  # C  the usual run on a channel that does
DIGIT_SIGHTINGS = 3  # D  one step and its return are two, and must not pass for the last digit
FEW_CHANGES = 10  # C  with no more, the bank has had no chance to learn the noise
DIGIT_VARIANCE = 0.2  # D  in digits²: a reading one digit off is then within 2.3 sigma, and no blunder
LEAST_DITHER = 0.27  # D  in digits: the first harmonic describes rounding down to this noise

# Cycles. Evidence is a χ² of two degrees of freedom.
CYCLE_EVIDENCE = 20.0  # D  passed by chance once in 22,000
OVERTONE_EVIDENCE = 14.0  # D  once in 1,100: for a harmonic above one that is applied, and for a regression
CHANGE_EVIDENCE = 9.0  # D  once in 90: for the last cycles to differ from those before
CYCLE_MEMORY = 100.0  # C  cycles
RECENT_CYCLES = 1.5  # S
LEAST_NEWS = 0.1  # S  readings: the least information, where a filter hardly lets the harmonic through
RESOLVED = 0.8  # D  turns that a cycle must be seen for, and two must drift apart: Rayleigh's limit, nearly
SECTORS = 8  # C  to a period, in the harmonic regression
SECTOR_MEMORY = 60.0  # S
SPARE_SECTORS = 5.0  # S  a smooth path looks like a sine for so many
PEAK_SIGMAS = 3.0  # S  by which the signal must fall from a peak, in the search for a period
ON_TIME = 0.2  # S  periods: within which a peak is on time
PEAKS_NEEDED, PEAK_MEMORY = 4.0, 60.0  # S  peaks on time that make a period, and that it rests on
PEAK_CREDIT = 8.0  # S  the most peaks out of time that a period outlasts
LONGEST_PERIOD = 2.0  # C  days: what is slower is movement, unless it is named
REVIEW_EVERY = 8  # C  readings

# Jumps
ONE_JUMP = 4  # C  steps within this many readings are one
SUSPECT_SIGMAS = 4.0  # C
GROWTH = 4.0  # C  a suspicion that grows by this factor is news
TURN = 1.5  # C  and so is one that turns round and passes this many times its size
SHIFT_WINDOW = 10  # C  readings on each side of a step, in the median shift test
WHITE_SCATTER = 0.52  # D  of that shift in white noise: √2 times the sigma of a median of ten
SHIFT_FACTOR = 1.2  # R  on the threshold, as real shifts have heavier tails than a normal's
SHIFT_CLIP, CLIPPED_TO_SIGMA = 2.5, 1.27  # D  a normal's size, clipped at 2.5 σ, has a mean of σ / 1.27
ABRUPT = 0.06  # R  of the shift: by which two levels must fit better than a ramp. A clean step has ¼
MAIN_MOVE = 0.7  # R  an onset's move is at least this share of those beside it
LEVEL_MOVE = 1.5  # R  and the level has moved by this many times the least such move
LEFT_OVER, UNDONE = 0.3, 5.0  # S  readings are back with this share left, and so many scatters undone
ONE_DIGIT, COARSE = 1.2, 0.3  # C  a step of so many digits is one, under a noise of so many digits²
ALWAYS_ROUGH = 3.0  # R  a channel that is rough for one reading in so many is taken as always so
STRAYS = 0.16  # R  the share of readings that may lie on the wrong side of a step
LONGEST_SPAN = 4.0  # C  windows: across a longer gap the drift is too uncertain for that test
COLOURED = 4.0  # R  factor on the variance of shifts beyond white noise's
FOLLOWED = 3.5  # S  scatter of this many times the leader's own is a movement that it follows
SLIP_MEMORY = 32.0  # C  slips
SLIP_SPREAD = 6.0  # C  slips of a pace or size that differs by this factor are a new run

# Trends. Memories grow by √2, so that one is within 20% of the best, and then faster up to days of seconds.
WINDOW_MEMORIES = np.r_[1.5 * 2 ** (np.arange(17) / 2), 384 * 2.5 ** np.arange(1, 8)]
WINDOW_STRIDE = 4  # C  each is compared with the window this many places on
READINGS_PER_FALSE_RATE = 1e8  # C  sets the bar: √(2 ln n) sigmas for n independent windows
DAYS_PER_FALSE_RATE = 36_500.0  # C  likewise, where readings come faster than twice a minute
FEW_WINDOWS = 4.0  # D  a bar that rests on n windows grows by this / n, about as Student's t does
AGREEMENT = 0.7  # S  of the bar: within which two windows agree
WOBBLE = 0.25  # S  of a trend's error: the bank's rate wobbles if it strays so far to both sides
SELECTION = 1.5  # D  errors taken off the fastest slope: the mean of the largest of about ten normals
LASTING_SIGMAS = 2.0  # S  a rate this clear of zero gathers evidence, as in a CUSUM
LASTING_EVIDENCE = 6.0  # S  three readings at SUSPECT_SIGMAS
LASTING_GROWTH = 1.5  # R  a rate that grows by this factor in one reading may be a blunder's
TREND_MARGIN = 2.0  # S  factor on a trend's error, for its lag
SETTLED = 4  # C  readings away from the track that may raise an alarm: bursts of three are common
SETTLED_IF_SLOW = 2  # C  likewise where readings are slow, and the movement is unprecedented
SLOW_READINGS = 0.49  # C  days apart: twice a day

# The last two days
DAY_SIGMAS = 5.5  # D  a day's change passes this by chance once in 26 million
WIDEST_WANDER = 20.0  # C  a move of this many times the noise is clear, however usual
OSCILLATION_MARGIN = 2.0  # R  factor on the daily oscillation
FIRST_FLANK = 4.0  # R  on the first day, movement from the start may be sunshine, and counts this much less
OUTRUN = 2.0  # D  times the mean speed so far: the most that a sine shows, when it starts at a trough
WEATHER = 15.0  # C  days: a spell of weather
OSCILLATION_GROWTH = 0.4  # D  a day: an excursion is in view for two, and so at most doubles the usual

# Other events
RATE_SIGMAS = 4.5  # C
RATE_SHARE = 0.25  # C  the least change of rate worth reporting
PROVEN_RATE_SHARE = 0.6  # C  likewise at once, when it is proven
RATE_PROOF = 10.0  # C  readings
NOISE_FACTOR = 1.7  # C  the least change of noise worth reporting
NOISE_PROOF = 50  # C  readings
