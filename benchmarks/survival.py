"""Cox fits and bootstrap C-indices against lifelines and R, and growth with the number of patients.

    python benchmarks/survival.py

Times are processor seconds on one thread: the best of `--repeats` rounds in which the tools take turns. Every tool
starts from the same table and uses its public interface. Trigone and lifelines also make their table of
intervals, which R leaves to `summary`. R is skipped where Rscript or its survival package is absent.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from threadpoolctl import threadpool_limits

from trigone import stats

COUNT = 1000
R_START = "library(survival); d <- read.csv(commandArgs(TRUE)[1]); once <- function() {%s}; value <- once()\n"
R_TIMING = 'cat(sum(system.time(for (i in 1:%d) once())[1:2]), sprintf("%%.15g", value))'
R_DRAW = """i <- sample(nrow(d), replace = TRUE)
concordancefit(Surv(d$time[i], d$event[i]), d$x0[i], reverse = TRUE, std.err = FALSE)$concordance"""

Timing = tuple[float, float]  # seconds for COUNT repetitions, and a result to compare


def patients(n: int) -> pd.DataFrame:
    """Five covariates, about half the patients censored, and follow-up in whole days."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 5))
    death, lost = rng.exponential(1000 / np.exp(x @ [0.4, -0.3, 0.2, 0, 0])), rng.uniform(0, 2000, n)
    table = pd.DataFrame(x, columns=[f"x{i}" for i in range(5)])
    return table.assign(time=np.ceil(np.minimum(death, lost)), event=(death <= lost).astype(int))


def timed(work: Callable[[], float], repetitions: int, stands_for: int = COUNT) -> Timing:
    value, start = work(), time.process_time()
    for _ in range(repetitions):
        work()
    return (time.process_time() - start) * stands_for / repetitions, float(value)


def in_r(table: pd.DataFrame, body: str) -> Timing | None:
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(data := Path(folder, "patients.csv"), index=False)
        (script := Path(folder, "time.R")).write_text(R_START % body + R_TIMING % COUNT)
        done = subprocess.run(["Rscript", script, data], capture_output=True, text=True, check=False)
    return None if done.returncode else tuple(map(float, done.stdout.split()))


def compare(title: str, tools: dict[str, Callable[[], Timing | None]], repeats: int) -> None:
    rounds = [{name: tool() for name, tool in tools.items()} for _ in range(repeats)]
    best = {name: min(timings[name] for timings in rounds) for name in tools if rounds[0][name]}
    print(f"\n{title}")
    for name, (seconds, value) in best.items():
        print(f"  {name:10} {seconds:8.3f} s  {seconds / best['Trigone'][0]:6.1f} times Trigone's   result {value:.5f}")
    for name in tools.keys() - best.keys():
        print(f"  {name:10} skipped: not installed")


def cox_fits(table: pd.DataFrame, covariates: list[str], repeats: int) -> None:
    table = table[["time", "event", *covariates]]

    def ours() -> float:
        fit = stats.cox(table, time="time", event="event", covariates=covariates)
        assert len(fit.terms) == len(covariates)  # the table is made on demand, and belongs in the time
        return fit.coef[0]

    tools = {
        "Trigone": partial(timed, ours, COUNT),
        "R": partial(in_r, table, f"coef(coxph(Surv(time, event) ~ {' + '.join(covariates)}, d))[[1]]"),
        "lifelines": partial(timed, lambda: CoxPHFitter().fit(table, "time", "event").params_.iloc[0], 50),
    }
    title = f"{COUNT} Cox fits, {len(table)} patients, {len(covariates)} covariate(s); lifelines scaled from 50 fits"
    compare(title, tools, repeats)


def bootstraps(table: pd.DataFrame, repeats: int) -> None:
    months, event, risk = (table[name].to_numpy() for name in ("time", "event", "x0"))

    def theirs() -> float:
        draws = np.random.default_rng(0).integers(len(table), size=(COUNT, len(table)))
        return np.mean([concordance_index(months[rows], -risk[rows], event[rows]) for rows in draws])

    tools = {
        "Trigone": partial(timed, lambda: stats.bootstrap_concordance(months, event, risk).draws.mean(), 5, 1),
        "R": partial(in_r, table, R_DRAW),
        "lifelines": partial(timed, theirs, 1, 1),
    }
    compare(
        f"{COUNT} bootstrap C-indices, {len(table)} patients; the result is their mean, but one draw for R",
        tools,
        repeats,
    )


def growth() -> None:
    five = [f"x{i}" for i in range(5)]
    works = {
        "cox, 5 covariates": lambda d: stats.cox(d, time="time", event="event", covariates=five).n,
        "concordance": lambda d: stats.concordance(d.time, d.event, d.x0).se,
        "cutpoint": lambda d: stats.cutpoint(d.time, d.event, d.x0).p,
        "time_auc": lambda d: stats.time_auc(d.time, d.event, d.x0, 700).se,
        "wilcoxon": lambda d: stats.wilcoxon(d.x0[d.event == 1], d.x0[d.event == 0]).p,
    }
    tables = [patients(n) for n in (500, 5000, 50_000)]
    print("\nMilliseconds (peak MB) for 500, 5,000 and 50,000 patients")
    for name, work in works.items():
        print(f"  {name:18}", *(cost(partial(work, table)) for table in tables))


def cost(work: Callable[[], float]) -> str:
    milliseconds = timed(work, 3)[0]
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{milliseconds:8.1f} ({peak / 1e6:4.1f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--patients", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with threadpool_limits(1):
        cox_fits(patients(options.patients), ["x0"], options.repeats)
        cox_fits(patients(options.patients), [f"x{i}" for i in range(5)], options.repeats)
        bootstraps(patients(options.patients), options.repeats)
        growth()
