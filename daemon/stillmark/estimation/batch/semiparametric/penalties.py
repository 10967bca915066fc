"""The penalties by name."""

import numpy as np

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.batch.semiparametric import markov
from stillmark.estimation.batch.semiparametric.signal import Signal
from stillmark.estimation.batch.semiparametric.thin_plate import ThinPlateSignal
from stillmark.estimation.problem import choice, positive, require_rows
from stillmark.estimation.statistics import usual_interval

PENALTIES = ("spline", "difference", "second-difference", "ar1", "distance", "thin-plate")
_PLAIN = {
    "spline": markov.spline,
    "difference": markov.difference,
    "second-difference": markov.second_difference,
}
_WIDEST_DEFAULT_BAND = 64


def candidate_signals(
    places: Floats, penalty: str | None, correlation: float | None, reach: float | None
) -> list[Signal]:
    """The penalty's signal, or several to choose from if its own setting was left open."""
    in_plane = places.shape[1] == 2
    name = choice(penalty or ("thin-plate" if in_plane else "spline"), PENALTIES, "penalty")
    if in_plane != (name == "thin-plate"):
        raise InputError(
            f"the penalty {name!r} needs t to have {'one column' if in_plane else 'two columns'}"
        )
    if (correlation is not None and name != "ar1") or (reach is not None and name != "distance"):
        raise InputError("correlation goes with the penalty 'ar1', and reach with 'distance'")
    require_spread(places)
    if in_plane:
        return [ThinPlateSignal(places)]
    t = places[:, 0]
    if name in _PLAIN:
        return [_PLAIN[name](t)]
    if name == "ar1":
        if correlation is not None and not 0 < correlation < 1:
            raise InputError(f"correlation must lie between 0 and 1, not {correlation}")
        tried = [correlation] if correlation else np.exp(-1 / np.geomspace(2, len(t), 6))
        return [markov.autoregression(t, each) for each in tried]
    from stillmark.estimation.batch.semiparametric.distance import DistanceSignal  # loads SciPy

    if reach is not None:
        return [DistanceSignal(t, positive(reach, "reach"))]
    most = int(np.clip(np.sqrt(1e8 / len(t)), 8, _WIDEST_DEFAULT_BAND))
    longest = max(np.min(t[most:] - t[:-most], initial=t[-1] - t[0]), usual_interval(t))
    return [DistanceSignal(t, longest / share) for share in (1, 2, 4)]


def require_spread(places: Floats) -> None:
    require_rows(len(places), 3, "a smooth term")
    if not np.ptp(places, axis=0).any():
        raise InputError("t is the same in every row, so there is nothing to smooth along")
