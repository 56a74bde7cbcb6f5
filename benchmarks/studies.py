"""Does a study's cost for each cell hold as it grows, and is its metrics frame as quick as a Parquet file?

Run `python -m benchmarks.studies` on an idle machine. It needs pandas and pyarrow. Each study is timed as one call of
`hortus.study` on an empty store whose server is running, the start of its workers included.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import pandas

import hortus
from hortus.worlds.garden import Garden

MOST_PER_CELL, MOST_OF_PARQUET = 1.3, 2.0
WALLS = [0.0, 0.05, 0.1, 0.15, 0.2]


def garden(walls: float, length: int) -> hortus.RunSpec:
    agents = [hortus.Agent(f"agent{number}") for number in range(2)]
    return hortus.RunSpec(world=Garden(walls=walls), agents=agents, max_ticks=length)


def played(folder: str, cells: int, ticks: int) -> float:
    """Seconds for each cell."""
    options = {"data_dir": folder, "redis_url": "", "progress": False}
    hortus.study("warm", garden, {"walls": [0.0], "length": [1]}, **options)
    grid, seeds = {"walls": WALLS, "length": [ticks]}, range(cells // len(WALLS))
    return seconds(lambda: hortus.study("timed", garden, grid, seeds, **options)) / cells


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def verdict(ratio: float, most: float) -> str:
    return f"ratio {ratio:.2f}, at most {most}: {'met' if ratio <= most else 'MISSED'}"


def cells(many: int) -> None:
    each = []
    for count in (100, 100, 100, many):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            each.append(played(folder, count, ticks=2))
    few = median(each[:-1])
    print(f"a cell among 100: {few * 1000:.1f} ms; among {many:,}: {each[-1] * 1000:.1f} ms")
    print(verdict(each[-1] / few, MOST_PER_CELL))


def frame(episodes: int) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        played(folder, episodes, ticks=12)
        study, file = hortus.study("timed", data_dir=folder, redis_url=""), Path(folder, "metrics.parquet")
        first = seconds(lambda: study.to_pandas("metrics").to_parquet(file))
        pandas.testing.assert_frame_equal(study.to_pandas("metrics"), rows := pandas.read_parquet(file))
        jobs = lambda: study.to_pandas("metrics"), lambda: pandas.read_parquet(file)
        ours, theirs = map(median, zip(*([seconds(job) for job in jobs] for _ in range(21)), strict=True))
    print(f"{len(rows):,} rows of {episodes:,} episodes: {first:.2f} s the first time")
    print(f"then {ours * 1000:.1f} ms, and {theirs * 1000:.1f} ms from Parquet")
    print(verdict(ours / theirs, MOST_OF_PARQUET))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10_000, help="of the large study (%(default)s)")
    parser.add_argument("--episodes", type=int, default=1_000, help="of the frame (%(default)s)")
    options = parser.parse_args()
    frame(options.episodes)
    cells(options.cells)


if __name__ == "__main__":
    main()
