"""Plays the logger of docs/tutorial.md: a crackmeter on a wall, written as Campbell's TOA5.

python config/logger.py FILE           writes a month of hourly readings
python config/logger.py FILE --open 6  adds three, up to now, with the crack 6 mm wider
"""

import argparse
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

HEADER = """\
"TOA5","wall","CR1000X","1001","CR1000X.Std.06","CPU:wall.CR1X","1","Hourly"
"TIMESTAMP","RECORD","crack"
"TS","RN","mm"
"","","Smp"
"""
WIDTH, NOISE, HOURS, BLUNDER_AT = 12.0, 0.05, 720, 400


def row(time: datetime, record: int, width: float) -> str:
    return f'"{time:%Y-%m-%d %H:%M:%S}",{record},{width + random.Random(record).gauss(0, NOISE):.3f}\n'


def write_month(path: Path, now: datetime) -> None:
    start = now - timedelta(hours=HOURS + 2)
    rows = (row(start + timedelta(hours=i), i, 25.0 if i == BLUNDER_AT else WIDTH) for i in range(HOURS))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(HEADER + "".join(rows))


def add_three(path: Path, now: datetime, opening: float) -> None:
    stamp, record, _ = path.read_text().splitlines()[-1].split(",")
    last = datetime.fromisoformat(stamp.strip('"')).replace(tzinfo=UTC)
    with path.open("a") as file:
        file.writelines(row(last + (now - last) * i / 3, int(record) + i, WIDTH + opening) for i in (1, 2, 3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--open", type=float, metavar="MM")
    arguments = parser.parse_args()
    if arguments.open is None:
        write_month(arguments.file, datetime.now(UTC))
    else:
        add_three(arguments.file, datetime.now(UTC), arguments.open)
