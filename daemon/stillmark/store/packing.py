"""One channel's rows in few bytes, with every bit kept.

Zstandard finds little in rows of floats as they are. So each column becomes its steps from row to row, and the
bytes of equal significance are put together: the leading ones are then nearly all zero. A column that others
predict is stored as its distance from the prediction, in units of the last bit. A poor prediction thus costs
space, and never changes a number.
"""

from collections.abc import Iterator

import numpy as np
import zstandard

from stillmark.arrays import Floats, Ints, Rows

_SCALES = 10.0 ** np.arange(10)
_SAMPLE = 16
_DIFFERENCES = {"displacement": ("estimate", "offset"), "drift": ("estimate", "effect")}
"""Columns that are, as a rule, one column less another and less a constant. Part of the store's format."""
_HEADER = 8 * (1 + len(_DIFFERENCES))
"""The readings' decimal scale, and those constants."""


def compress(data: bytes) -> bytes:
    return zstandard.compress(data, level=1)


def decompress(data: bytes | memoryview) -> bytes:
    return zstandard.decompress(data)


@np.errstate(all="ignore")
def pack(rows: Rows) -> bytes:
    """The rows have a `value`, and are a whole number of 8-byte words wide."""
    words = np.empty((rows.itemsize // 8 + 1, len(rows)), "<i8")
    words[:-1] = np.ascontiguousarray(rows).view("<i8").reshape(len(rows), -1).T
    header = np.zeros(_HEADER // 8, "<f8")
    header[0] = _decimal_scale(rows["value"][:_SAMPLE])
    words[-1] = np.rint(rows["value"] * header[0])
    for i, (name, (whole, part)) in enumerate(_DIFFERENCES.items(), 1):
        if name in (rows.dtype.names or ()):
            header[i] = rows[whole][-1] - rows[part][-1] - rows[name][-1]
    for column, prediction in _predictions(words, rows.dtype, header):
        column -= prediction
    words[:, 1:] -= words[:, :-1].copy()
    zigzag = (words << 1) ^ (words >> 63)  # small steps of either sign become small numbers
    planes = zigzag.view(np.uint8).reshape(*words.shape, 8).transpose(0, 2, 1)
    return header.tobytes() + compress(planes.tobytes())


@np.errstate(all="ignore")
def unpack(data: memoryview, dtype: np.dtype[np.void]) -> Rows:
    planes = np.frombuffer(decompress(data[_HEADER:]), np.uint8).reshape(dtype.itemsize // 8 + 1, 8, -1)
    zigzag = np.stack(list(planes.transpose(1, 0, 2)), axis=2).view("<u8")[..., 0]
    words = ((zigzag >> 1) ^ -(zigzag & 1)).view("<i8").cumsum(axis=1)
    for column, prediction in _predictions(words, dtype, np.frombuffer(data[:_HEADER], "<f8")):
        column += prediction
    return np.ascontiguousarray(words[:-1].T).reshape(-1).view(dtype)


def _decimal_scale(values: Floats) -> float:
    """The least power of ten that makes whole numbers of most of them, or 0."""
    exact = (np.rint(values * _SCALES[:, None]) / _SCALES[:, None] == values).sum(axis=1)
    return _SCALES[exact.argmax()] if 2 * exact.max() > len(values) else 0.0


def _predictions(words: Ints, dtype: np.dtype[np.void], header: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Each predicted column of `words`, and the bits of its prediction. The last holds the readings' digits."""
    at = {name: field[1] // 8 for name, field in (dtype.fields or {}).items()}
    numbers = words.view("<f8")
    if header[0]:
        yield words[at["value"]], (words[-1] / header[0]).view("<i8")
    for constant, (name, (whole, part)) in zip(header[1:], _DIFFERENCES.items(), strict=True):
        if name in at and np.isfinite(constant):
            prediction = numbers[at[whole]] - numbers[at[part]] - constant
            prediction[np.isnan(prediction)] = 0.0  # processors differ in the bits of a NaN
            yield words[at[name]], prediction.view("<i8")
