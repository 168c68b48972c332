"""Turns the rows of `scripts/bench --json`, on standard input, into a Markdown table and a chart."""

import argparse
import json
import sys
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure

# A copy, the same kernels called by hand or by a plain job, a server or a command that does no work,
# and a span of time are limits, not rivals.
NOT_RIVALS = {"copy", "vector", "by-hand", "empty axum", "axum echo", "start alone"}
NOT_RIVALS |= {"a second", "a read", "the plain job"}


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
    def shown_lead(self) -> str:
        return f"{self.lead:.0f}×" if self.lead >= 10 else f"{self.lead:.2f}×"


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} µs" if seconds < 2e-3 else f"{seconds * 1e3:.2f} ms"


def print_table(rows: list[Row]) -> None:
    print("| Job | Case | Ours | Peer | Peer's | Lead |\n|---|---|--:|---|--:|--:|")
    for row in rows:
        lead = f"**{row.shown_lead}**" if row.lead < 1 else row.shown_lead
        cells = [row.job, row.case, duration(row.ours_s), row.peer, duration(row.peer_s), lead]
        print(f"| {' | '.join(cells)} |")


def against_fastest_rivals(rows: list[Row]) -> list[Row]:
    cases: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        if row.peer not in NOT_RIVALS:
            cases.setdefault((row.job, row.case), []).append(row)
    return [min(rivals, key=lambda row: row.peer_s) for rivals in cases.values()]


def draw_chart(rows: list[Row], path: str) -> None:
    """A bar a case, from level: to the right where we lead, and to the left where we lose."""
    matplotlib.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "lead"})
    figure = Figure(figsize=(8, 0.9 + 0.17 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [f"{row.job} {row.case}" for row in rows],
        [row.lead - 1 for row in rows],
        left=1,
        color=["#2b7bba" if row.lead >= 1 else "#d9661f" for row in rows],
    )
    axes.bar_label(bars, [f"{row.shown_lead} {row.peer}" for row in rows], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    leads = [1, *(row.lead for row in rows)]
    axes.set(xscale="log", xlim=(min(leads) / 4, max(leads) * 4), ylim=(len(rows), -1))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_title(f"Lead over the fastest peer, on {rows[0].device}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --report", description=__doc__)
    parser.add_argument("chart", nargs="?", help="the .svg file to draw")
    chart = parser.parse_args().chart
    rows = [Row(**json.loads(line)) for line in sys.stdin if line.strip()]
    if len({row.device for row in rows}) != 1:
        parser.error("the rows must come from one run, on one device")
    print_table(rows)
    if chart:
        rivals = against_fastest_rivals(rows)
        if not rivals:
            parser.error("no row has another library as its peer")
        draw_chart(rivals, chart)


if __name__ == "__main__":
    main()
