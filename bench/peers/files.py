"""Times the whole `cl-actors` command on files, beside pyarrow, polars and NumPy in this process.

`scripts/bench files` calls it, with the command's path. It prints a line of JSON a row.
"""

import argparse
import fnmatch
import gzip
import importlib.util
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
from serving import print_row, serving

ROWS = 10_000_000

polars: Any = importlib.import_module("polars") if importlib.util.find_spec("polars") else None

Readers = dict[str, Callable[[Path], Any]]


@dataclass
class Case:
    name: str
    file: str
    write: Callable[[Path], Any]
    readers: Readers
    options: str = "--column amount"
    job: str = "scan"
    output: str = "out.npy"
    is_remote: bool = False


def sales(rows: int) -> Any:
    """An id, a name, a price with two decimals and a count: about 25 bytes a row as CSV."""
    random = np.random.default_rng(1)
    regions = pa.array(["north", "south", "east", "west", "centre"])
    columns = {
        "id": np.arange(rows),
        "region": regions.take(random.integers(0, len(regions), rows)),
        "amount": random.integers(0, 100_000, rows) / 100,
        "count": random.integers(1, 100, rows),
    }
    return pa.table(columns)


def with_amounts(table: Any, amounts: Any) -> Any:
    return table.set_column(2, "amount", pa.array(amounts, from_pandas=True))


def with_notes(table: Any) -> Any:
    notes = pa.array(["Paid, in cash", 'The "usual" order', "Sent on Monday;\nlate", "None, yet"])
    places = np.random.default_rng(1).choice(len(notes), len(table), p=[0.6, 0.05, 0.05, 0.3])
    return table.append_column("note", notes.take(places))


def wide(rows: int, columns: int) -> Any:
    values = np.random.default_rng(1).integers(0, 100_000, (columns, rows)) / 100
    names = [f"c{place}" if place != columns // 2 else "amount" for place in range(columns)]
    return pa.table(list(values), names)


def write_csv(table: Any, path: Path, quoting: str = "none") -> None:
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style=quoting))


def write_gzip(table: Any, path: Path) -> None:
    write_csv(table, path)
    path.write_bytes(gzip.compress(path.read_bytes(), 1))


def readers(arrow: Callable[[Path], Any], polars_function: str) -> Readers:
    """Each reads only the wanted column, into a NumPy array."""
    ways: Readers = {"pyarrow": lambda path: arrow(path)["amount"].to_numpy()}
    if polars:
        read = getattr(polars, polars_function)
        ways["polars"] = lambda path: read(path, columns=["amount"])["amount"].to_numpy()
    return ways


def csv_readers(has_long_rows: bool = False) -> Readers:
    parse = pyarrow.csv.ParseOptions(newlines_in_values=has_long_rows)
    convert = pyarrow.csv.ConvertOptions(include_columns=["amount"])
    return readers(lambda path: pyarrow.csv.read_csv(path, None, parse, convert), "read_csv")


def cases() -> list[Case]:
    table, random = sales(ROWS), np.random.default_rng(2)
    csv = csv_readers()
    parquet = readers(
        lambda path: pyarrow.parquet.read_table(path, columns=["amount"]), "read_parquet"
    )
    feather = readers(lambda path: pyarrow.feather.read_table(path, ["amount"]), "read_ipc")
    long = with_amounts(table, random.normal(size=ROWS))
    gaps = with_amounts(table, np.where(random.random(ROWS) < 0.1, np.nan, table["amount"]))

    def plain(path: Path) -> None:
        write_csv(table, path)

    def npy(element: str) -> Callable[[Path], None]:
        count = 400_000_000 // np.dtype(element).itemsize
        return lambda path: np.save(path, random.integers(0, 2, count).astype(element))

    def to_parquet(own: Any, **options: Any) -> Callable[[Path], None]:
        return lambda path: pyarrow.parquet.write_table(own, path, **options)

    return [
        Case("csv 10M rows", "sales.csv", plain, csv),
        Case("csv 10M rows, sum", "sales.csv", plain, csv, job="reduce"),
        Case("csv 10M rows, to text", "sales.csv", plain, csv, output="out.csv"),
        Case("csv 10M rows, to parquet", "sales.csv", plain, csv, output="out.parquet"),
        Case("csv 10M rows, --remote", "sales.csv", plain, csv, is_remote=True),
        Case("csv 10M rows, 17 digits", "long.csv", lambda to: write_csv(long, to), csv),
        Case(
            "csv 10M rows, gaps, sum",
            "gaps.csv",
            lambda to: write_csv(gaps, to),
            csv,
            "--column amount --missing skip",
            "reduce",
        ),
        Case(
            "csv 5M rows, quoted text",
            "notes.csv",
            lambda to: write_csv(with_notes(table[: ROWS // 2]), to, "needed"),
            csv_readers(has_long_rows=True),
        ),
        Case("csv 200k x 200", "wide.csv", lambda to: write_csv(wide(200_000, 200), to), csv),
        Case("csv.gz 10M rows", "sales.csv.gz", lambda to: write_gzip(table, to), csv),
        Case("csv 100k rows", "small.csv", lambda to: write_csv(table[:100_000], to), csv),
        Case("parquet 10M rows", "sales.parquet", to_parquet(table), parquet),
        Case("parquet 10M rows, sum", "sales.parquet", to_parquet(table), parquet, job="reduce"),
        Case(
            "parquet 10M rows, zstd", "long.parquet", to_parquet(long, compression="zstd"), parquet
        ),
        Case(
            "feather 10M rows, lz4",
            "sales.feather",
            lambda to: pyarrow.feather.write_feather(table, to, "lz4"),
            feather,
        ),
        Case("npy 400 MB f32", "f32.npy", npy("f4"), {"numpy": np.load}, ""),
        Case("npy 400 MB i64", "i64.npy", npy("i8"), {"numpy": np.load}, ""),
    ]


def peer_job(case: Case, peer: str, folder: Path) -> None:
    values, out = case.readers[peer](folder / case.file), folder / case.output
    if case.job == "reduce":
        np.save(out, [np.nansum(values) if "--missing" in case.options else values.sum()])
    elif out.suffix == ".npy":
        np.save(out, np.cumsum(values))
    elif peer == "polars":
        frame = polars.DataFrame({"scan": np.cumsum(values)})
        (frame.write_csv if out.suffix == ".csv" else frame.write_parquet)(out)
    else:
        write = pyarrow.csv.write_csv if out.suffix == ".csv" else pyarrow.parquet.write_table
        write(pa.table({"scan": np.cumsum(values)}), out)


def check(case: Case, folder: Path) -> None:
    """Compares the command's output with a sum in double precision."""
    values, out = next(iter(case.readers.values()))(folder / case.file), folder / case.output
    expected = np.nancumsum(values, dtype="f8")[-1 if case.job == "reduce" else 0 :]
    if out.suffix == ".npy":
        found = np.load(out)
    elif out.suffix == ".csv":
        found = pyarrow.csv.read_csv(out, pyarrow.csv.ReadOptions(column_names=["scan"]))["scan"]
    else:
        found = pyarrow.parquet.read_table(out)["scan"]
    if len(found) != len(expected) or not np.allclose(found, expected, 1e-7, 1e-6):
        sys.exit(f"the result of {case.name} is wrong")


def medians(calls: dict[str, Callable[[], Any]], out: Path, rounds: int) -> dict[str, float]:
    """The calls take turns, each with no earlier output to remove. The first round only warms up."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            out.unlink(missing_ok=True)
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(own[1:]) for name, own in times.items()}


def time_case(
    case: Case, program: str, where: list[str], folder: Path, rounds: int
) -> dict[str, float]:
    def ours(file: str, options: str) -> Callable[[], Any]:
        words = [case.job, file, *options.split(), "-o", case.output, *where]
        words += ["--inclusive"] if case.job == "scan" else []
        quiet = subprocess.DEVNULL
        return lambda: subprocess.run([program, *words], cwd=folder, stderr=quiet, check=True)

    calls = {peer: lambda peer=peer: peer_job(case, peer, folder) for peer in case.readers}
    # The same command on three values shows its start, which is mostly the driver's.
    own = {"start alone": ours("three.txt", ""), "ours": ours(case.file, case.options)}
    times = medians({**calls, **own}, folder / case.output, rounds)
    check(case, folder)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("device")
    parser.add_argument("only", nargs="*", help="patterns of the cases to time, such as 'npy*'")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    program, here = str(arguments.program.resolve()), ["--device", arguments.device]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "three.txt").write_text("0.5\n1\n2\n")
        for case in cases():
            if not any(fnmatch.fnmatch(case.name, own) for own in arguments.only or ["*"]):
                continue
            if not (folder / case.file).exists():
                case.write(folder / case.file)
                # The disk should not be busy with the input while the output is timed.
                subprocess.run(["sync", case.file], cwd=folder, check=True)
            if case.is_remote:
                with serving([program, *here]) as service:
                    remote = ["--remote", f"http://{service.address}"]
                    times = time_case(case, program, remote, folder, arguments.rounds)
            else:
                times = time_case(case, program, here, folder, arguments.rounds)
            print_row(case.name, times.pop("ours"), times)


if __name__ == "__main__":
    main()
