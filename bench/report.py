"""Turns the rows of `scripts/bench --json`, on standard input, into Markdown tables and charts."""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# A case of the sweep: its option, type and length, a matrix's second size, and where its data lies.
SWEEP_CASE = re.compile(r"(?P<option>\S+) \S+ (?P<len>\d+)(x(?P<other>\d+))? .*, (?P<mode>\w+)")

MODES = {"device": "On the device", "host": "From host to host", "callers": "With 256 callers"}
COLOURS = ["#2b7bba", "#d9661f", "#3a9c5a"]


@dataclass
class Row:
    job: str
    case: str
    device: str
    ours_s: float
    peer: str
    peer_s: float

    @property
    def lead(self) -> float:
        return self.peer_s / self.ours_s

    @property
    def card(self) -> str:
        return self.device.removeprefix("NVIDIA ").split()[0]

    @property
    def parts(self) -> dict[str, str]:
        found = SWEEP_CASE.fullmatch(self.case)
        if not found:
            raise SystemExit(f"{self.case} is no case of the sweep")
        return found.groupdict("1")


def shown(lead: float) -> str:
    text = f"{lead:.0f}×" if lead >= 10 else f"{lead:.2f}×"
    return f"**{text}**" if round(lead, 2) < 1 else text


def grouped(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def print_line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} µs" if seconds < 2e-3 else f"{seconds * 1e3:.2f} ms"


def print_table(rows: list[Row]) -> None:
    print("| Job | Case | Ours | Peer | Peer's | Lead |\n|---|---|--:|---|--:|--:|")
    for row in rows:
        times = duration(row.ours_s), row.peer, duration(row.peer_s)
        print_line(row.job, row.case, *times, shown(row.lead))


def summary(rows: list[Row]) -> str:
    leads = [row.lead for row in rows]
    return f"{shown(statistics.geometric_mean(leads))} ({min(leads):.2f})" if leads else ""


def print_summary(rows: list[Row]) -> None:
    """A line a job, with its geometric mean and its worst row for each mode and card."""
    columns = [(mode, card) for mode in MODES for card in grouped(rows, lambda row: row.card)]
    print_line("Job", *(f"{MODES[mode]}, {card}" for mode, card in columns))
    print("|---|" + "--:|" * len(columns))
    for job, own in (grouped(rows, lambda row: row.job) | {"all": rows}).items():
        cells = ([row for row in own if (row.parts["mode"], row.card) == at] for at in columns)
        print_line(job.capitalize(), *map(summary, cells))


def draw_chart(rows: list[Row], mode: str, path: str) -> None:
    """A panel a job, with a point for each case: its lead over its number of values."""
    matplotlib.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "lead"})
    jobs = grouped([row for row in rows if row.parts["mode"] == mode], lambda row: row.job)
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    panels = list(figure.subplots(2, 4, sharex=True, sharey=True).flat)
    for axes, (job, own) in zip(panels, jobs.items()):
        for colour, (card, points) in zip(COLOURS, grouped(own, lambda row: row.card).items()):
            sizes = [int(row.parts["len"]) * int(row.parts["other"]) for row in points]
            axes.plot(sizes, [row.lead for row in points], ".", color=colour, alpha=0.7, label=card)
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", title=job.capitalize())
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_formatter("{x:g}×")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.tick_params(labelbottom=True)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[len(jobs) :]:
        axes.set_axis_off()
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.suptitle(f"{MODES[mode]}: the lead over the fastest peer")
    figure.supxlabel("Values")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --report", description=__doc__)
    parser.add_argument(
        "--sweep",
        metavar="FOLDER",
        help="sum up a sweep's rows, from one card or several, and draw its charts there",
    )
    folder = parser.parse_args().sweep
    rows = [Row(**json.loads(line)) for line in sys.stdin if line.strip()]
    if not folder:
        return print_table(rows)
    rows = [row for row in rows if row.job != "formula"]
    print_summary(rows)
    for mode in ["device", "host"]:
        draw_chart(rows, mode, f"{folder}/lead-{mode}.svg")


if __name__ == "__main__":
    main()
