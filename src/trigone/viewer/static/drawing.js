// Shapes that the user draws and saves: labels or artefacts. It is a layer, a row of tools and a list.

import { get, markUnsaved, save } from "./api.js";
import { button, fill, hint, make, number, row, swatch } from "./dom.js";
import { paint, pathOf } from "./layers.js";
import { currentView, goTo, redraw, useTool } from "./stage.js";

const LEAST_PX = 4;

export const rectangle = ([left, top], [right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];

const ringArea = (ring) => Math.abs(ring.reduce((sum, [x, y], at) => sum + x * ring.at(at - 1)[1] - y * ring.at(at - 1)[0], 0)) / 2;
const areaOf = (polygons) => polygons.reduce((sum, [outer, ...holes]) => holes.reduce((left, hole) => left - ringArea(hole), sum + ringArea(outer)), 0);

function boundsOf(points) {
  const ends = (axis) => points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]);
  const [[left, right], [top, bottom]] = [ends(0), ends(1)];
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

export class Drawing {
  on = true;
  shapes = [];
  label = "";
  tools = make("div.row.wrap");
  list = make("div");
  #stroke = null;
  #stored = null;

  /** `look(label)` gives a shape's `name` and `colour`. `clickTools` are further tools, by their names. */
  constructor(kind, image, look, savedWords, clickTools = {}) {
    Object.assign(this, { kind, image, look, savedWords });
    const tools = {
      Move: null,
      Freehand: this.#dragTool((points, point) => [...points, point]),
      Box: this.#dragTool((points, point) => rectangle(points[0], point)),
      ...clickTools,
    };
    fill(this.tools, Object.entries(tools).map(([name, tool], place) => button(name, () => this.choose(place, tool))));
    this.choose(0, null);
    this.ready = get(`drawn/${kind}`, { image }).then((stored) => this.#start(stored));
  }

  choose(place, tool) {
    [...this.tools.children].forEach((each, at) => (each.ariaPressed = at === place));
    useTool(tool);
  }

  async add(polygons, name = "", label = this.label) {
    await this.ready;
    this.#show([...this.shapes, { label, name, polygons }]);
  }

  #dragTool(extend) {
    return {
      press: (point) => (this.#stroke = [point]),
      drag: (point) => {
        if (this.#stroke) this.#stroke = extend(this.#stroke, point);
        redraw();
        return this.#stroke;
      },
      release: () => {
        const ring = this.#stroke;
        this.#stroke = null;
        const { width, height } = boundsOf(ring ?? []);
        if (ring?.length > 2 && Math.min(width, height) * currentView().scale > LEAST_PX) this.add([[ring]]);
        redraw();
      },
    };
  }

  #start(stored) {
    this.#stored = stored;
    this.#show(stored.shapes);
  }

  #show(shapes) {
    const disabled = shapes === this.#stored.shapes;
    this.shapes = shapes;
    this.paths = shapes.map((shape) => pathOf(shape.polygons));
    if (this.list.isConnected) markUnsaved(this.kind, !disabled);
    const send = async () => {
      const drawing = { version: this.#stored.version, shapes };
      const stored = await save(`drawn/${this.kind}`, { image: this.image }, drawing, this.savedWords);
      this.#stored = stored;
      this.#show(this.shapes === shapes ? stored.shapes : this.shapes); // more may have been drawn meanwhile
    };
    const discard = button("Discard", () => this.#start(this.#stored), "", { disabled });
    fill(
      this.list,
      shapes.length ? shapes.map((shape) => this.#line(shape)) : hint("None yet."),
      make("div.row.saving", {}, button(`Save ${this.kind}`, send, ".primary", { disabled }), discard),
    );
    redraw();
  }

  #line(shape) {
    const { name, colour } = this.look(shape.label);
    const bounds = boundsOf(shape.polygons.flat(2));
    return row(
      swatch(colour),
      button(name, () => goTo({ ...bounds, width: 3 * Math.max(bounds.width, bounds.height) }), ".plain.grow.name", { title: "Go there" }),
      make("span.quiet", {}, `${number(areaOf(shape.polygons) / 1e6)} mm²`),
      button("✕", () => this.#show(this.shapes.filter((other) => other !== shape)), ".plain", { ariaLabel: `Remove ${name}`, title: "Remove" }),
    );
  }

  draw(context) {
    this.shapes.forEach((shape, place) => outlined(context, this.paths[place], this.look(shape.label).colour));
    if (this.#stroke) outlined(context, pathOf([[this.#stroke]]), this.look(this.label).colour);
  }
}

/** With a dark edge, so that any colour shows on any tissue. */
export function outlined(context, path, colour, wash = 0.25) {
  context.lineWidth *= 2;
  paint(context, path, [20, 20, 20], 0);
  context.lineWidth /= 2;
  paint(context, path, colour, wash);
}
