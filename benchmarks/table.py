"""The measurements so far, as CSV, and the Markdown table of leads that is made from them."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.harness import Case, Timing
from trigone import __version__
from trigone.core.threads import cores
from trigone.io.atomic import write_text

API, CLI = "Python", "command"  # Trigone's two tools
Row = dict[str, Any]
_HEADER = [
    "Feature",
    "Size",
    "Python, s",
    "Speed-up",
    "GB",
    "Command, s",
    "Speed-up",
    "GB",
    "Peer",
    "s",
    "Whole, s",
    "GB",
]


class Table:
    """With `out`, it starts from the measurements that are there, and is written after each new one."""

    def __init__(self, cases: Sequence[Case], out: Path | None, device: str, data: Mapping[str, Path]) -> None:
        self._cases, self._out, self._device, self._data = {case.name: case for case in cases}, out, device, data
        self._run = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
        earlier = out and (path := out / "benchmarks.csv").exists() and pd.read_csv(path, keep_default_na=False)
        self._rows: list[Row] = earlier.to_dict("records") if isinstance(earlier, pd.DataFrame) else []

    def _setting(self, case: str) -> Row:
        real = self._data.get(self._cases[case].data)
        return {"case": case, "device": self._device, "data": real.name if real else "simulated"}

    def _find(self, case: str, **wanted: object) -> list[Row]:
        return [row for row in self._rows if (self._setting(case) | wanted).items() <= row.items()]

    def has(self, case: str, size: int, tool: str) -> bool:
        return bool(self._find(case, size=size, tool=tool, fault=""))

    def add(self, case: str, size: int, tool: str, outcome: Timing | str) -> None:
        """`outcome` is a timing, or why there is none."""
        timing, fault = (Timing(), outcome) if isinstance(outcome, str) else (outcome, "")
        old = self._find(case, size=size, tool=tool)
        new = self._setting(case) | {"size": size, "tool": tool, **asdict(timing), "fault": fault, "run": self._run}
        self._rows = [*(row for row in self._rows if row not in old), new]
        if self._out:
            write_text(self._out / "benchmarks.csv", pd.DataFrame(self._rows).round(6).to_csv(index=False))
            write_text(self._out / "benchmarks.md", self.markdown())

    def markdown(self) -> str:
        shown = {name: rows for name in self._cases if (rows := self._find(name))}
        lines = [_HEADER, ["---"] * len(_HEADER)]
        lines += [self._line(name, size) for name, rows in shown.items() for size in sorted({r["size"] for r in rows})]
        machine = f"Trigone {__version__}, Python {platform.python_version()}, {cores()} cores, device {self._device}."
        key = (
            "A speed-up is the best peer's time over Trigone's: its work alone against Python, and its whole process "
            "against the command. ≥ The peer does only a part of the job. * The peer did another amount of work, and "
            "its time is scaled per unit, but for its start-up."
        )
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        notes = "\n".join(f"- **{name}.** {' '.join(self._notes(name, rows))}" for name, rows in shown.items())
        return f"{machine}\n\n{table}\n\n{key}\n\n{notes}\n"

    def _line(self, name: str, size: int) -> list[str]:
        case = self._cases[name]
        source = self._cases[case.peers] if isinstance(case.peers, str) else case
        is_part = {peer.name: peer.part for peer in source.peers}
        farthest_first = sorted(self._find(source.name, fault=""), key=lambda row: -abs(row["size"] - size))
        peers = {row["tool"]: row for row in farthest_first if row["tool"] in is_part}.values()
        peer = min(peers, key=lambda row: row["seconds"] / row["units"], default=None)
        ours = {row["tool"]: row for row in self._find(name, size=size)}
        units = ours.get(API, {}).get("units") or size

        def figures(tool: str) -> list[str]:
            if tool == CLI and isinstance(case.cli, str):
                return [f"in {case.cli}", "", ""]
            if not (row := ours.get(tool)) or row["fault"]:
                return ["failed" if row else "not run", "", ""]
            lead = ""
            if peer:
                is_bound = is_part[peer["tool"]] or (tool == CLI and case.cli_does_more)
                least = min(peers, key=lambda each: _lead(row, each))
                lead = "≥ " * is_bound + _figure(_lead(row, least)) + "*" * (least["units"] != row["units"])
            return [_figure(row["seconds"]), lead, f"{row['peak_gb']:.2f}"]

        theirs = ["none", "", "", ""]
        if peer:
            done = f" ({peer['units']:,} {source.unit})" * (peer["units"] != units)
            times = map(_figure, (peer["seconds"], peer["process_seconds"]))
            theirs = [peer["tool"] + done, *times, f"{peer['peak_gb']:.2f}"]
        return [name, f"{units:,} {case.unit}", *figures(API), *figures(CLI), *theirs]

    def _notes(self, name: str, rows: Sequence[Row]) -> Iterator[str]:
        yield self._cases[name].about
        if rows[0]["data"] != "simulated":
            yield f"Made from {rows[0]['data']}."
        yield from dict.fromkeys(f"**{row['tool']}: {row['fault'].rstrip('.')}.**" for row in rows if row["fault"])
        if earlier := sorted({row["run"] for row in rows} - {self._run}):
            yield f"Includes timings kept from the run of {' and of '.join(earlier)} UTC."


def _lead(ours: Row, peer: Row) -> float:
    start_up = peer["process_seconds"] - peer["seconds"] if ours["tool"] == CLI else 0
    return (start_up + peer["seconds"] * ours["units"] / peer["units"]) / ours["seconds"]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.{3 if value >= 1 else 2}g}"
