"""Numbers for people: no more digits than are known."""

from math import floor, isfinite, log10, nan


def decimal_places(size: float, digits: int) -> int:
    """How many it takes to show so many digits of a size, which is finite and not zero.

    >>> decimal_places(0.0123, 2), decimal_places(-1400, 2)
    (3, -2)
    """
    return digits - 1 - floor(log10(abs(size)))


def with_sigma(value: float, sigma: float) -> str:
    """
    >>> with_sigma(1402.12534, 0.0123), with_sigma(30.0, float("nan"))
    ('1402.125 ± 0.012', '30')
    """
    if not isfinite(telling(sigma, value)):
        return plain(value, 7)
    places = min(max(decimal_places(sigma, 2), 0), 12)
    return f"{value:z.{places}f} ± {sigma:.{places}f}"


def telling(sigma: float | None, value: float) -> float:
    """NaN for a sigma that is mere rounding, as when all readings so far are equal."""
    return sigma if sigma and sigma > 1e-12 * max(abs(value), 1e-3) else nan


def plain(value: float, digits: int = 3) -> str:
    return f"{value:z.{digits}g}" if isfinite(value) else ""


def unit_of(quantity: str, unit: str) -> str:
    """From the channel's unit.

    >>> unit_of("rate_sigma", "mm")
    'mm/day'
    """
    per = {"rate": "/day", "acceleration": "/day²"}.get(quantity.removesuffix("_sigma"), "")
    return "" if quantity == "weight" else unit + per
