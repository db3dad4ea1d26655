"""The routes that read and save edits. Each save answers with the edit as it now stands on disk."""

from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter
from pydantic import BaseModel, Field, StringConstraints

from trigone.core.errors import InputError
from trigone.he.edits import list_labels, save_labels
from trigone.imc.edits import annotation_path, read_clusters, save_clusters
from trigone.io.geojson import Shape, read_shapes
from trigone.io.imc.annotation import COMPARTMENTS
from trigone.modality.artefacts import save_artefacts
from trigone.modality.edits import LABELS, exclude_image, outlines_path, version_of
from trigone.viewer.dependencies import CellsDep, OutliningDep, SessionDep, SlideDep
from trigone.viewer.layers import polygons_of
from trigone.viewer.thresholds import describe_thresholds, set_threshold

routes = APIRouter()
Kind = Literal["artefacts", "labels"]
Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500, pattern=r"^[^\x00-\x1f]*$")]
Um = Annotated[float, Field(gt=-1e7, lt=1e7)]
Ring = Annotated[list[tuple[Um, Um]], Field(min_length=3, max_length=200_000)]


class Drawn(BaseModel):
    label: Words = ""
    name: Words = ""
    polygons: list[Annotated[list[Ring], Field(min_length=1)]]

    def shape(self) -> Shape:
        """A freehand line may cross itself, so it is mended as one from QuPath would be."""
        pieces = [shapely.Polygon(outer, holes) for outer, *holes in self.polygons]
        area = shapely.union_all(shapely.make_valid(pieces, method="structure", keep_collapsed=False))
        return Shape(area, self.label, self.name, locked=False)


class Drawing(BaseModel):
    version: str
    shapes: list[Drawn] = Field(max_length=20_000)


class Click(BaseModel):
    x_um: Um
    y_um: Um


class Exclusion(BaseModel):
    reason: Words


class NewThreshold(BaseModel):
    marker: Words
    value: Annotated[float, Field(allow_inf_nan=False)] | None
    batch: bool


class Naming(BaseModel):
    version: str
    clusters: dict[str, tuple[Words, Words]]  # each one's name and compartment


@routes.get("/drawn/{kind}")
def drawn(session: SessionDep, kind: Kind, image: str) -> dict[str, Any]:
    frame = session.picture(session.results(image))[0].frame
    path = outlines_path(session.folder, kind, image)
    version = version_of(path)
    shapes = read_shapes(path, frame) if version else []
    return {
        "version": version,
        "shapes": [{"label": s.label, "name": s.name, "polygons": polygons_of(s)} for s in shapes],
    }


@routes.put("/drawn/{kind}")
def save_drawn(session: SessionDep, kind: Kind, image: str, drawing: Drawing) -> dict[str, Any]:
    results = session.results(image)
    if results.kind == "bag" or (kind == LABELS and results.kind != "slide"):
        raise InputError(f"{image} is not a slide, so {kind} cannot be drawn on it.")
    repaired = [each.shape() for each in drawing.shapes]
    shapes = [shape for shape in repaired if shape.area.area > 0]
    save = save_labels if kind == LABELS else save_artefacts
    save(session.folder, image, shapes, session.picture(results)[0].frame, drawing.version)
    if kind == LABELS:
        list_labels(session.folder, session.rows.values())
    return drawn(session, kind, image)


@routes.put("/outline")
def outline(outlining: OutliningDep, slide: SlideDep, click: Click) -> dict[str, Any]:
    """Outline the object at a click. This is a PUT because it may download a model, which a link must not trigger."""
    return {"polygons": polygons_of(Shape(outlining.at(slide, click.x_um, click.y_um)))}


@routes.put("/exclusion")
def save_exclusion(session: SessionDep, image: str, exclusion: Exclusion) -> dict[str, str]:
    exclude_image(session.folder, session.results(image).name, exclusion.reason)
    reason = session.rows[image].left_out
    if reason and not exclusion.reason:
        raise InputError(f'images.csv itself excludes {image} ("{reason}"). Change its row there.')
    return {"excluded": reason}


@routes.put("/thresholds")
def save_threshold(session: SessionDep, cells: CellsDep, image: str, new: NewThreshold) -> dict[str, Any]:
    set_threshold(session, image, cells, new.marker, new.value, new.batch)
    return describe_thresholds(session, image, cells)


@routes.get("/clusters")
def clusters(session: SessionDep) -> dict[str, Any]:
    version = version_of(annotation_path(session.folder))
    rows = read_clusters(session.folder)
    return {"version": version, "clusters": rows, "compartments": COMPARTMENTS}


@routes.put("/clusters")
def put_clusters(session: SessionDep, naming: Naming) -> dict[str, Any]:
    save_clusters(session.folder, naming.clusters, naming.version)
    return clusters(session)
