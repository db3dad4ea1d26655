"""Finding what would go wrong in a run, before any long work."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from trigone.core.errors import ImageError, InputError, InstallationError, ModelError, ResourceError, UnexpectedError
from trigone.core.layout import IMAGES
from trigone.core.progress import Progress
from trigone.pipeline.digests import Digests
from trigone.pipeline.executors.local import light_pool
from trigone.pipeline.executors.pool import Pool
from trigone.pipeline.failures import WorkerFault, keep_traceback, reason_to_exclude, unexpected
from trigone.pipeline.settings import lacking
from trigone.study.models.plan import time_estimates
from trigone.study.plan import Plan
from trigone.study.results_folder import results_problems


@dataclass(frozen=True)
class CheckResult:
    """`problems` would stop a run or exclude an image. `notes` are for information."""

    problems: tuple[str, ...]
    notes: tuple[str, ...] = ()
    patients: int = 0
    images: int = 0


def check_study(folder: Path, timeout_s: float, progress: Progress) -> CheckResult:
    try:
        return _check_plan(Plan(folder), timeout_s, progress)
    except InputError as error:
        return CheckResult(error.problems)
    except (UnexpectedError, ResourceError) as error:
        keep_traceback(error)
        return CheckResult((str(error),))


def _check_plan(plan: Plan, timeout_s: float, progress: Progress) -> CheckResult:
    """Open every image and load every model, in workers. No slide is hashed or decoded."""
    problems, notes, sources = list(plan.problems), list(plan.notes), plan.sources()
    problems += [f"{IMAGES}, row {plan.images[name].row}: {why}" for name, why in sources.failed.items()]
    problems += results_problems(plan)
    problems += plan.repeats(sources, Digests(plan.results, writable=False))
    others = [call for modality in plan.modalities.values() for call in modality.model_checks()]
    if plan.expression:
        others += plan.expression.checks()
    if not problems:
        others += time_estimates(plan)
    remarks: Counter[str] = Counter()
    with light_pool(timeout_s) as pool, Pool(1, timeout_s) as networks:
        model_checks = [networks.submit(*call) for call in others]
        rows = [plan.images[name] for name in sources.files]
        image_checks = [(row, pool.submit(*plan.modalities[row.modality].image_check(row))) for row in rows]
        for done, (row, call) in enumerate(image_checks, 1):
            try:
                remarks.update(call.result().value or ())
            except InputError as error:
                problems += [f"{IMAGES}, row {row.row}: {problem}" for problem in error.problems]
            except InstallationError as error:
                problems.append(f"{IMAGES}, row {row.row}: {error}")
            except (ImageError, WorkerFault) as error:
                problems.append(f"{IMAGES}, row {row.row}: {reason_to_exclude(row.name, f'Opening {row.name}', error)}")
            progress("Opening images", done, len(image_checks))
        for call in model_checks:
            try:
                notes += call.result().value or ()
            except InputError as error:
                problems += error.problems
            except ModelError as error:
                problems += str(error).splitlines()
            except WorkerFault as fault:
                raise unexpected("A check", fault) from None
    if plan.settings.cluster:
        problems += lacking(slurm=True)
    notes += [f"{count} image(s) {remark}." for remark, count in remarks.items()]
    return CheckResult(tuple(problems), tuple(notes), len(plan.cohort.membership), len(plan.images))
