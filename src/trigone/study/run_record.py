"""`results/runs/`: what each run used, and how long its steps took."""

import json
import platform
import re
from datetime import UTC, datetime
from importlib.metadata import requires, version
from typing import Any

from trigone import __version__
from trigone.core.layout import RUNS
from trigone.io.atomic import write_text
from trigone.study.plan import Plan


def record_run(plan: Plan, began: datetime, device: str, timings: list[dict[str, Any]]) -> None:
    libraries = [re.split(r"[^\w.-]", line)[0] for line in requires("trigone") or [] if ";" not in line]
    record = {
        "format": 1,
        "began": began.isoformat(timespec="seconds"),
        "seconds": round((datetime.now(UTC) - began).total_seconds(), 2),
        "device": device,
        "settings": plan.settings.model_dump(mode="json"),
        "versions": {
            "trigone": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in libraries},
        },
        "steps": timings,
    }
    write_text(plan.results / RUNS / f"{began:%Y%m%dT%H%M%S.%f}Z.json", json.dumps(record, indent=1))
