"""Finding what would go wrong in a run, before any long work."""

from dataclasses import dataclass

from trigone.core.errors import ImageError, ModelError
from trigone.core.progress import Progress
from trigone.he.composition import unmeasurable
from trigone.study.digests import Digests
from trigone.study.plan import Plan
from trigone.study.pool import Pool, WorkerFault
from trigone.study.runner import failure_reason, light_pool
from trigone.study.settings import IMAGES


@dataclass(frozen=True)
class Checked:
    """`problems` would stop a run or cost it an image. `notes` are worth knowing."""

    problems: tuple[str, ...]
    notes: tuple[str, ...] = ()
    patients: int = 0
    images: int = 0


def check_plan(plan: Plan, timeout_s: float, progress: Progress) -> Checked:
    """Open every image and load the model, in workers. No slide is hashed or decoded."""
    problems, notes = list(plan.problems), list(plan.notes)
    chains = plan.chains()
    # Slides have no chain while their model is at fault. They are opened all the same, and not blamed for it.
    opened = list(plan.images)
    if plan.model or not plan.problems:
        opened = list(chains.by_image)
        problems += [f"{IMAGES}, row {plan.images[name].row}: {why}" for name, why in chains.failed.items()]
    problems += plan.repeats(chains, Digests(plan.results, writable=False))
    incomplete: dict[tuple[str, ...], int] = {}
    with light_pool(timeout_s) as pool, Pool(1, timeout_s) as networks:
        loading = plan.model and networks.submit("trigone.workflows.map_tissue:check_model", {"model": plan.model})
        calls = {name: pool.submit(*_opening(plan, name)) for name in opened}
        for done, (name, call) in enumerate(calls.items(), 1):
            try:
                if (classes := call.result().value) and (missing := tuple(unmeasurable(classes))):
                    incomplete[missing] = incomplete.get(missing, 0) + 1
            except (ImageError, WorkerFault) as error:
                problems.append(f"{IMAGES}, row {plan.images[name].row}: {failure_reason(name, error)}")
            progress("Opening images", done, len(calls))
        try:
            if loading:
                loading.result()
        except (ModelError, WorkerFault) as error:
            problems.append(str(error) if isinstance(error, ModelError) else f"Loading the tissue model {error}.")
    notes += [
        f"{count} tissue map(s) lack a class, so {', '.join(missing)} will be missing."
        for missing, count in incomplete.items()
    ]
    return Checked(tuple(problems), tuple(notes), len(plan.cohort.membership), len(plan.images))


def _opening(plan: Plan, name: str) -> tuple[str, dict[str, object]]:
    row = plan.images[name]
    if name in plan.maps:
        return "trigone.workflows.measure_map:check_map", {"path": row.path, "stride_um": row.mpp}
    return "trigone.workflows.map_tissue:check_slide", {"job": plan.job(row), "model": plan.model}
