// The buttons that turn overlays on, and each one's legend and opacity.

import { button, byId, css, fill, hint, make, row, swatch } from "./dom.js";
import { redraw } from "./stage.js";

const folded = new Set(["buds"]);

export class Overlays {
  /** `wanted` holds the ids of those to show. It outlives the image, so the next patient is seen in the same way. */
  constructor(layers, wanted, onChange) {
    Object.assign(this, { layers, wanted, onChange });
    this.chips = make("div", { id: "chips" });
    this.legends = make("div", { id: "legends" });
    fill(byId("overlays"), this.chips, this.legends);
    this.show();
  }

  async turn(layer, on) {
    for (const other of this.layers.filter((each) => on && layer.covers && each.covers)) {
      other.on = false;
      this.wanted.delete(other.id);
    }
    this.wanted[on ? "add" : "delete"](layer.id);
    if (on) await layer.loaded().catch((error) => (this.wanted.delete(layer.id), Promise.reject(error)));
    layer.on = this.wanted.has(layer.id);
    this.show();
    this.onChange();
  }

  async showWanted() {
    await Promise.all(this.layers.filter((layer) => this.wanted.has(layer.id)).map((layer) => this.turn(layer, true)));
  }

  show() {
    for (const layer of this.layers) {
      layer.chip ??= this.chips.appendChild(button(layer.title, () => this.turn(layer, !layer.on)));
      layer.chip.ariaPressed = Boolean(layer.on);
    }
    fill(this.legends, this.layers.filter((layer) => layer.on).map(legendCard));
    redraw();
  }
}

/** Gives a layer `loaded()`, which loads it once; after a failure it tries again. */
export function loadedOnce(layer) {
  let loading;
  layer.loaded = () => (loading ??= layer.load().catch((error) => ((loading = null), Promise.reject(error))));
  return layer;
}

function legendCard(layer) {
  const opacity = make("input.grow", { type: "range", min: 0, max: 1, step: 0.05, value: layer.opacity });
  opacity.oninput = () => ((layer.opacity = opacity.valueAsNumber), redraw());
  return make(
    "details.card",
    { ariaLabel: layer.title, open: !folded.has(layer.id), ontoggle: ({ target }) => folded[target.open ? "delete" : "add"](layer.id) },
    make("summary.name", {}, layer.caption ?? layer.title),
    make("div.entries", {}, layer.legend.map((entry) => legendEntry(layer, entry))),
    layer.ramp && [
      make("div.ramp", { style: { background: `linear-gradient(to right, ${layer.ramp.map(css)})` } }),
      row(make("span.grow", {}, "None"), "Most"),
    ],
    make("label.row", {}, make("span.quiet", {}, "Opacity"), opacity),
    layer.note && hint(layer.note),
  );
}

function legendEntry(layer, entry) {
  const box = make("input", { type: "checkbox", checked: !entry.hidden });
  box.onchange = () => {
    entry.hidden = !box.checked;
    layer.recolour?.();
    redraw();
  };
  return make("label.row", {}, box, swatch(entry.colour), make("span.grow.name", {}, entry.name), make("span.quiet", {}, entry.amount));
}
