"""One robust Kalman filter, run for every hypothesis. Its loops have no branches, so they compile to vector code.

It is `estimation.statespace` written out for three states, and a test holds the two equal.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.models import ALPHA, DECAY, RATE_NOISE, SIGNAL_NOISE, X2_NOISE
from stillmark.estimation.tracker.state import HYPOTHESES, Record
from stillmark.estimation.weights import weight


@piece
def transition(decay: float, days: float, ticks: float) -> tuple[float, float, float]:
    """The last column of F, as in `models`."""
    x = ticks * decay
    phi = 1 / (1 + x * (1 + x * (1 / 2 + x * (1 / 6))))  # exp(−x), in a form that vectorises
    return (phi - 1, 0.0, phi) if decay > 0 else (days * days / 2, days, 1.0)


@piece
def _creep(bank: Record, i: int, alpha: float, days: float) -> None:
    """If a ∝ vᵅ then da/dt = α a² / v. The covariance follows by the Jacobian, as in an extended filter."""
    v, a = bank.rate[i], bank.x2[i]
    growth = days * a * v / (v * v + p.CREEP_GUARD * bank.p11[i] + p.TINY)  # Δ a / v, or 0 while v may be 0
    growth = min(max(growth, -p.FASTEST_CREEP), p.FASTEST_CREEP)
    by_rate, by_itself = -alpha * growth * growth / days, 1 + 2 * alpha * growth
    bank.x2[i] += alpha * growth * a
    p12 = by_itself * bank.p12[i] + by_rate * bank.p11[i]
    p22 = by_itself * (by_itself * bank.p22[i] + by_rate * bank.p12[i]) + by_rate * p12
    bank.p12[i], bank.p22[i] = p12, max(p22, 0.0) + p.CREEP_SLACK * abs(growth) * a * a
    bank.p02[i] = by_itself * bank.p02[i] + by_rate * bank.p01[i]
    bank.c2[i] = by_itself * bank.c2[i] + by_rate * bank.c1[i]


@piece
def predict(bank: Record, work: Record) -> None:
    """x ← F x and P ← F P Fᵀ + Q."""
    d, n = work.days, work.ticks
    for i in range(HYPOTHESES):
        model = int(bank.model[i])
        work.signal_noise[i], work.rate_noise[i] = SIGNAL_NOISE[model], RATE_NOISE[model]
        work.x2_noise[i], work.decay[i], work.posterior[i] = X2_NOISE[model], DECAY[model], 1.0
        if ALPHA[model] and bank.weight[i]:
            _creep(bank, i, ALPHA[model], d)

    per_day = n / d
    for i in range(HYPOTHESES):
        f0, f1, f2 = transition(work.decay[i], d, n)
        bank.signal[i] += d * bank.rate[i] + f0 * bank.x2[i]
        bank.rate[i] += f1 * bank.x2[i]
        bank.x2[i] *= f2
        bank.c0[i] += d * bank.c1[i] + f0 * bank.c2[i]
        bank.c1[i] += f1 * bank.c2[i]
        bank.c2[i] *= f2

        # Q: white noise drives each state, and is integrated over the interval into those above it.
        r = bank.noise[i] * work.usual_variance
        wanders = work.decay[i] > 0
        s = r * work.signal_noise[i] * n
        v = r * work.rate_noise[i] * n * per_day**2
        a = 0.0 if wanders else r * work.x2_noise[i] * n * per_day**4
        w = r * work.x2_noise[i] * (1 - f2 * f2) if wanders else 0.0

        # g = F P
        g00 = bank.p00[i] + d * bank.p01[i] + f0 * bank.p02[i]
        g01 = bank.p01[i] + d * bank.p11[i] + f0 * bank.p12[i]
        g02 = bank.p02[i] + d * bank.p12[i] + f0 * bank.p22[i]
        g11 = bank.p11[i] + f1 * bank.p12[i]
        g12 = bank.p12[i] + f1 * bank.p22[i]
        bank.p00[i] = max(g00 + d * g01 + f0 * g02, 0.0) + s + w + v * (d**2 / 3) + a * (d**4 / 20)
        bank.p01[i] = g01 + f1 * g02 + v * (d / 2) + a * (d**3 / 8)
        bank.p02[i] = f2 * g02 + w + a * (d**2 / 6)
        bank.p11[i] = max(g11 + f1 * g12, 0.0) + v + a * (d**2 / 3)
        bank.p12[i] = f2 * g12 + a * (d / 2)
        bank.p22[i] = f2 * f2 * bank.p22[i] + w + a


@piece
def innovation_variance(bank: Record, work: Record, i: int) -> float:
    """S = P₀₀ + R."""
    return bank.p00[i] + bank.noise[i] * work.variance


@piece
def weigh(bank: Record, learned: Record, work: Record) -> None:
    """Multiply each hypothesis's weight by the density that it gave the reading.

    With z = innovation / √S, that is ((1 − ε) Normal(z) + ε Cauchy(z; c)) / √S, for a share ε of blunders
    of width c. The first term's part in it is the probability that the reading is an inlier.
    """
    share, width, value, floor = learned.blunder_share, learned.blunder_width, work.value, work.floor
    multiple = work.variance  # Read within the loop, it would keep the loop from vectorising.
    for i in range(HYPOTHESES):
        bank.noise[i] = max(bank.noise[i], max(floor, (p.PRECISION * bank.signal[i]) ** 2))
        innovation, variance = value - bank.signal[i], bank.p00[i] + bank.noise[i] * multiple
        scale = 1 / math.sqrt(variance)
        z2 = (innovation * scale) ** 2
        # (1 − x/128)¹²⁸ is exp(−x) as far as matters here, and vectorises.
        bell = max(1 - z2 * (1 / 256), 0.0) ** 128
        sound = (1 - share) / math.sqrt(2 * math.pi) * bell
        either = sound + share * width / math.pi / (width * width + z2)
        bank.weight[i] *= either * scale
        work.innovation[i], work.innovation_variance[i] = innovation, variance
        work.inlier[i] = work.pull[i] = sound / either


@piece
def named_weight(options: Record, work: Record, i: int) -> float:
    constants = (options.weight_constants[0], options.weight_constants[1], options.weight_constants[2])
    z = work.innovation[i] / math.sqrt(work.innovation_variance[i])
    return min(1.0, weight(options.weight_code, z, constants))


@piece
def reweigh_by_name(bank: Record, options: Record, work: Record) -> None:
    """Let a classical weight w decide how hard the reading pulls: its variance R counts as R / w."""
    for i in range(HYPOTHESES):
        w = named_weight(options, work, i)
        work.pull[i] = w * work.innovation_variance[i] / (w * bank.p00[i] + bank.noise[i] * work.variance)


@piece
def update(bank: Record, work: Record) -> None:
    """x ← x + K e and P ← P − K P₀, where K = pull · P₀ᵀ / S and P₀ is P's first row.

    The last step's size is one more state, which no reading sees directly.
    """
    for i in range(HYPOTHESES):
        e, inverse = work.innovation[i], 1 / work.innovation_variance[i]
        gain = work.pull[i] * inverse
        p00, p01, p02, c0 = bank.p00[i], bank.p01[i], bank.p02[i], bank.c0[i]
        k0, k1, k2, k_size = gain * p00, gain * p01, gain * p02, gain * c0
        bank.signal[i] += k0 * e
        bank.rate[i] += k1 * e
        bank.x2[i] += k2 * e
        bank.size[i] += k_size * e

        # The noise is a running mean that makes e² / S one. P is a multiple of it, and so follows it.
        lesson = work.inlier[i] * work.informative
        bank.noise_count[i] = min(bank.noise_count[i] + lesson, p.MEMORY)
        scale = 1 + lesson * (min(e * e * inverse, p.WIDEST_BLUNDERS**2 / 4) - 1) / bank.noise_count[i]

        kept = scale * max(1 - k0, bank.noise[i] * work.variance * inverse)  # 1 − k₀ may round to nothing
        v0, v1, v2 = kept * p00, scale * _less(bank.p11[i], k1 * p01), scale * _less(bank.p22[i], k2 * p02)
        v_size = scale * _less(bank.size_variance[i], k_size * c0)
        bank.p00[i], bank.p11[i], bank.p22[i], bank.size_variance[i] = v0, v1, v2, v_size
        bank.p01[i], bank.p02[i] = _possible(kept * p01, v0, v1), _possible(kept * p02, v0, v2)
        bank.p12[i] = _possible(scale * (bank.p12[i] - k1 * p02), v1, v2)
        bank.c0[i] = _possible(kept * c0, v_size, v0)
        bank.c1[i] = _possible(scale * (bank.c1[i] - k1 * c0), v_size, v1)
        bank.c2[i] = _possible(scale * (bank.c2[i] - k2 * c0), v_size, v2)
        bank.noise[i] *= scale


@piece
def slope_variance(work: Record, level_variance: float, noise: float) -> float:
    """Of a line through the n readings that a level rests on: 12 R / (n · span²).

    They may have been sparser than the present ones. If they were denser, they count as one to a tick.
    """
    tick, r = work.days / work.ticks, noise * work.usual_variance
    n = max(min(r / level_variance, work.age / tick + 1), 1.0)
    return 12 * max(level_variance, r / n) / (n * max(tick, work.age / work.number)) ** 2


@piece
def _less(variance: float, explained: float) -> float:
    return max(variance - explained, 1e-14 * variance)


@piece
def _possible(covariance: float, one: float, other: float) -> float:
    """After a huge gap or step, rounding can leave a correlation above one, which would then explode."""
    return covariance if covariance * covariance <= 1.0001 * one * other else 0.0
