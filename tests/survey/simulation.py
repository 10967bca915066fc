"""Invented surveys, written as gama-local XML. The geometry here shares no code with the package."""

import math

import numpy as np

from stillmark.formats.networks.gama import parse_gama

COMPASS = {"n": (1, 0), "e": (0, 1), "s": (-1, 0), "w": (0, -1)}
STDEV = {"direction": 3, "angle": 4, "azimuth": 5, "z-angle": 3, "distance": 1, "s-distance": 1, "dh": 0.5}
POLAR = ("direction", "s-distance", "z-angle")

# North, east and height.
SITE = {
    "S1": (1000.0, 2000.0, 105.0),
    "S2": (1012.0, 2095.0, 103.0),
    "R1": (940.0, 1950.0, 112.0),
    "R2": (1085.0, 1965.0, 118.0),
    "R3": (1090.0, 2140.0, 116.0),
    "R4": (945.0, 2150.0, 109.0),
    "R5": (925.0, 2045.0, 101.0),
    "P1": (1055.0, 2015.0, 98.0),
    "P2": (1062.0, 2045.0, 97.0),
    "P3": (1058.0, 2078.0, 98.5),
}
REFERENCES = [name for name in SITE if name.startswith("R")]


class Survey:
    def __init__(self, points, seed=0, axes="ne", clockwise=True, noise=1.0):
        self.points, self.axes, self.clockwise, self.noise = points, axes, clockwise, noise
        self.random, self.lines = np.random.default_rng(seed), []

    def in_axes(self, name):
        north, east, height = self.points[name]
        return [north * COMPASS[axis][0] + east * COMPASS[axis][1] for axis in self.axes] + [height]

    def declare(self, names, given="xyz", off=0.0, **role):
        for name in names:
            values = dict(zip("xyz", self.in_axes(name) + off * self.random.uniform(-1, 1, 3), strict=True))
            self.lines.append(tag("point", id=name, **{axis: values[axis] for axis in given}, **role))
        return self

    def true_value(self, kind, station, target, lift=0.0):
        north, east, up = np.subtract(self.points[target], self.points[station]) + np.array([0, 0, lift])
        level = math.hypot(north, east)
        if kind in ("direction", "azimuth", "angle"):
            return math.atan2(east if self.clockwise else -east, north) * 200 / math.pi
        zenith = 100 - math.atan2(up, level) * 200 / math.pi
        return {"distance": level, "s-distance": math.hypot(level, up), "dh": up, "z-angle": zenith}[kind]

    def station(self, station, targets, kinds=POLAR, instrument=0.0, prism=0.0):
        """Angles run from each target to the next."""
        zero = self.random.uniform(0, 400)
        self.lines.append(f'<obs from="{station}" from_dh="{instrument}">')
        for kind in kinds:
            for number, target in enumerate(targets):
                value = self.true_value(kind, station, target, 0 if kind == "dh" else prism - instrument)
                ends = {"to": target, **({"to_dh": prism} if prism and kind != "dh" else {})}
                if kind == "angle":
                    if not number:
                        continue
                    ends = {"bs": targets[number - 1], "fs": target}
                    value -= self.true_value(kind, station, ends["bs"])
                angular = kind not in ("distance", "s-distance", "dh")
                value += self.noise * self.random.normal() * STDEV[kind] * (1e-4 if angular else 1e-3)
                value = (value - zero * (kind == "direction")) % 400 if angular else value
                self.lines.append(tag(kind, **ends, val=f"{value:.7f}", stdev=STDEV[kind]))
        self.lines.append("</obs>")
        return self

    def xml(self):
        angles = "left-handed" if self.clockwise else "right-handed"
        return document("\n".join(self.lines), f'axes-xy="{self.axes}" angles="{angles}"')

    def network(self):
        return parse_gama(self.xml().encode())

    def errors(self, result):
        """How far each determined coordinate is from the truth."""
        return result.coordinates - [self.in_axes(name) for name in result.network.names]


def tag(name, **attributes):
    return f"<{name} " + " ".join(f'{key}="{value}"' for key, value in attributes.items()) + "/>"


def document(body, network="", parameters='sigma-apr="1" sigma-act="apriori"', implicit=""):
    return (
        f"<gama-local><network {network}><parameters {parameters}/>\n"
        f"<points-observations {implicit}>\n{body}\n</points-observations></network></gama-local>"
    )


def site(seed=0, moves=None, stations=("S1", "S2"), role=None, **options):
    """The site as total stations see it, after some points have moved from the coordinates that it gives."""
    survey = Survey(SITE, seed, **options).declare(REFERENCES, **(role or {"fix": "xyz"}))
    survey.declare([name for name in SITE if name.startswith("P")], adj="xyz").declare(
        stations, "", adj="xyz"
    )
    survey.points = {name: np.add(place, (moves or {}).get(name, 0)) for name, place in SITE.items()}
    for station in stations:
        survey.station(station, [name for name in SITE if not name.startswith("S")])
    return survey


def grid(rows, columns, kinds=("direction", "distance"), seed=0, given="xyz", role=None):
    """Stations 100 m apart, each of which sights up to six neighbours. The four corners are the references."""
    random = np.random.default_rng(seed + 1)
    cells = [(i, j) for i in range(rows) for j in range(columns)]
    survey = Survey(
        {f"{i}.{j}": np.add((100 * i, 100 * j, 50), random.uniform(-20, 20, 3)) for i, j in cells}, seed
    )
    axes = "z" if kinds == ("dh",) else "xyz" if "z-angle" in kinds else "xy"
    corners = [f"{i}.{j}" for i in (0, rows - 1) for j in (0, columns - 1)]
    survey.declare([name for name in survey.points if name not in corners], given, off=0.02, adj=axes)
    survey.declare(corners, **(role or {"fix": axes}))
    for i, j in cells:
        near = [f"{i + a}.{j + b}" for a, b in ((0, 1), (1, 1), (1, 0), (0, -1), (-1, -1), (-1, 0))]
        survey.station(f"{i}.{j}", [name for name in near if name in survey.points], kinds)
    return survey
