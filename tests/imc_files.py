"""Small files in the instrument's formats, and a way to run a study's IMC steps in the test's own process."""

import numpy as np
from in_process import runner_in

from trigone.core.errors import raise_if_problems
from trigone.study.biomarker_table import measure_all
from trigone.study.plan import Plan

LABELS = {"Ir191": "191Ir_DNA1", "Nd142": "142Nd_Pan-keratin", "Sm152": "152Sm_CD45"}


def counts(seed=0, shape=(3, 6, 8)):
    return np.random.default_rng(seed).poisson(5, shape).astype(np.float32)


def records(planes):
    y, x = np.indices(planes.shape[1:])
    return np.column_stack([x.ravel(), y.ravel(), x.ravel(), planes.reshape(len(planes), -1).T]).astype("<f4")


def element(tag, **children):
    return f"<{tag}>{''.join(f'<{key}>{value}</{key}>' for key, value in children.items())}</{tag}>"


def write_mcd(path, acquisitions, labels=LABELS, keep_bytes=None, descriptions=None):
    """`keep_bytes` cuts some acquisitions short, by their number."""
    body = b"\0" * 64
    xml = element("Slide", ID=0) + element("Panorama", ID=1, SlideID=0, Type="Default")
    names = {"X": "X", "Y": "Y", "Z": "Z"} | {f"{metal[:2]}({metal[2:]})": label for metal, label in labels.items()}
    for number, planes in enumerate(acquisitions, 1):
        start = len(body)
        body += records(planes).tobytes()[: (keep_bytes or {}).get(number)]
        xml += element("AcquisitionROI", ID=number, PanoramaID=1) + element(
            "Acquisition",
            ID=number,
            AcquisitionROIID=number,
            Description=descriptions[number - 1] if descriptions else f"ROI_{number:03d}",
            AblationDistanceBetweenShotsX=1,
            DataStartOffset=start,
            DataEndOffset=len(body),
            ValueBytes=4,
            MaxY=planes.shape[1],
            MaxX=planes.shape[2],
        )
        for order, (name, label) in enumerate(names.items()):
            xml += element(
                "AcquisitionChannel", AcquisitionID=number, OrderNumber=order, ChannelName=name, ChannelLabel=label
            )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(body + f"<MCDSchema>{xml}</MCDSchema>".encode("utf-16-le"))
    return path


def write_txt(path, planes, labels=LABELS):
    header = ["Start_push", "End_push", "Pushes_duration", "X", "Y", "Z", *(f"{v}({k}Di)" for k, v in labels.items())]
    rows = np.pad(records(planes), ((0, 0), (3, 0)))
    np.savetxt(path, rows, "%g", "\t", header="\t".join(header), comments="")
    return path


def measured(folder, new=None):
    """What a study's IMC images give, without the report; and the steps that ran."""
    plan = Plan(folder, new=new)
    raise_if_problems(plan.problems)
    runner = runner_in(plan.results)
    measurements = measure_all(plan, runner, "cpu")
    measurements.measured["imc"].failed.update(measurements.failed)
    return measurements.measured["imc"], {timing["step"] for timing in runner.timings}
