"""A site of any size that uses every kind of setting, with its instrument table and its readings."""

from itertools import product

import numpy as np
import polars as pl

from tests.service.rig import START

HOUR = 3600
SENSORS = (
    *(f"ipi/{k}" for k in range(1, 21)),
    *(f"rail/{side}{k}" for k in range(1, 11) for side in "LR"),
    *(f"prism/{k}/{axis}" for k in range(1, 11) for axis in ("east", "north", "up")),
    *(f"{kind}/{k}" for k in range(1, 4) for kind in ("piezo", "thermo", "wire")),
    "rain",
)
"""Those of one section. A larger site has more sections."""
SECTIONS = {
    "points": "".join(
        f'[[points]]\nname = "@/prism/{k}"\n'
        f'components = ["@/prism/{k}/east", "@/prism/{k}/north", "@/prism/{k}/up"]\n'
        for k in range(1, 11)
    ),
    "strings": '[[strings]]\nname = "@/wall"\nsegments = "@/ipi/{1..20}"\nreads = "mm/m"\nlength = 1\n',
    "tracks": '[[tracks]]\nname = "@/track"\nleft = "@/rail/L{1..10}"\nright = "@/rail/R{1..10}"\n'
    'reads = "mm"\nspacing = 3\n',
    "derived": '[[derived]]\nname = "@/opening"\nexpression = "{@/wire/1} - {@/wire/2}"\n',
}
"""The TOML of one section, whose name takes the place of @."""


class Site:
    """Hourly cycles of readings, five seconds apart. One in a thousand is a blunder."""

    def __init__(self, folder, sections, days):
        self.folder, self.hours = folder, 24 * days
        self.sections = [f"s{number}" for number in range(sections)]
        self.names = [f"{section}/{sensor}" for section, sensor in product(self.sections, SENSORS)]
        folder.mkdir(parents=True, exist_ok=True)
        self.table = pl.DataFrame(list(self._rows()), infer_schema_length=None)
        self.table.write_csv(folder / "instruments.csv")
        self.table.write_excel(folder / "instruments.xlsx")

    def settings(self, *features, table="instruments.csv"):
        made = (SECTIONS[feature].replace("@", name) for feature in features for name in self.sections)
        return (f'instruments = "{self.folder / table}"\n' if table else "") + "".join(made)

    def readings(self, first, hours, missed=0.0):
        rng = np.random.default_rng(first)
        hour, channel = np.divmod(np.arange(hours * len(self.names)), len(self.names))
        hour, sensor = hour + first, channel % len(SENSORS)
        values = 20 + rng.normal(0, 0.2, len(hour)) + 0.3 * np.sin(hour * np.pi / 12)
        values += (sensor % 7 == 0) * 8 * hour / self.hours + 30 * (rng.random(len(hour)) < 0.001)
        values = np.where(sensor == SENSORS.index("rain"), 0.2 * rng.poisson(1, len(hour)), values)
        seconds = START + HOUR * hour + 5 * sensor
        table = {"time": seconds, "channel": pl.Series(self.names).gather(channel), "value": values.round(3)}
        return pl.DataFrame(table).filter(rng.random(len(hour)) >= missed)

    def _rows(self):
        later = str(np.datetime64(START + HOUR * self.hours // 2, "s"))
        for number, name in enumerate(self.names):
            row = {"channel": name, "unit": "mm", "east": number // 3 % 50, "north": number // 150}
            if "/piezo/" in name:
                thermometer = name.replace("piezo", "thermo")
                row |= {
                    "factor": 2,
                    "temperature": thermometer,
                    "temperature_factor": 0.1,
                    "temperature_zero": 20,
                }
            yield row | {"kind": "rain"} if name.endswith("rain") else row
        for section in self.sections:
            for channels in ("wall/cumulative/+", "track/+/+", "rail/+", "piezo/+", "prism/+"):
                rule = {"channel": f"{section}/{channels}", "alarm": "moved", "quantity": "displacement"}
                yield rule | {"warning": 3, "critical": 10}
                yield rule | {"warning": 5, "critical": 20, "since": later}
            for channels, over in product(("prism/+", "ipi/+"), ("1h", "24h")):
                yield {"channel": f"{section}/{channels}", "quantity": "rate", "over": over, "warning": 50}
            for over in ("24h", "72h"):
                yield {"channel": f"{section}/rain", "quantity": "total", "over": over, "warning": 16}
            vote = {"alarm": f"evacuate-{section}", "quantity": "rate", "over": "6h", "at_least": 2}
            yield vote | {"channel": f"{section}/wire/+", "critical": 20}
