// The Cells tab: what colours the cells, and under it a threshold or the clusters' names.

import { clusterEditor } from "./clusters.js";
import { button, count, fill, heading, hint, make, option, row, spelled } from "./dom.js";
import { thresholdEditor } from "./threshold.js";

/** `choice.by` is "type", another grouping, or "marker:NAME". */
export function cellPanel(about, layer, overlays, channels, choice) {
  const { groupings, markers } = layer.about;
  const title = (name) => (name === "type" ? "Cell type" : name.endsWith("+") ? `${name} (last run)` : spelled(name));
  const group = (label, options) => options.length > 0 && make("optgroup", { label }, options);
  const select = make(
    "select.wide",
    { ariaLabel: "Colour cells by" },
    group("Groups", Object.keys(groupings).map((name) => option(name, title(name)))),
    group("A marker’s threshold", markers.map(({ name }) => option(`marker:${name}`, name))),
  );
  const [threshold, clusters] = [make("div"), make("div")];
  const colour = (...colouring) => (layer.colour(...colouring), overlays.show());

  async function apply() {
    const by = select.value;
    const marker = markers.find(({ name }) => by === `marker:${name}`);
    const isCurrent = () => select.value === by;
    await layer.loaded();
    const made = marker ? await thresholdEditor(layer, marker, (...given) => isCurrent() && colour(...given)) : await layer.codesOf(by);
    if (!isCurrent()) return;
    const alone = marker && channels && row(button(`Show only ${marker.name} and nuclei`, () => channels.showOnly(marker.name)));
    fill(threshold, alone, marker && made);
    if (marker) channels?.turnOn(marker.name);
    else colour(title(by), made, groupings[by]);
  }

  select.onchange = async () => {
    choice.by = select.value;
    await apply();
    await overlays.turn(layer, true);
  };

  function preview(...colouring) {
    select.value = choice.by = "type";
    fill(threshold);
    colour(...colouring);
    return overlays.turn(layer, true);
  }

  const isKnown = [...select.options].some((each) => each.value === choice.by);
  select.value = isKnown ? choice.by : "type";
  if (select.value !== "type") apply();
  let naming;
  return {
    title: "Cells",
    element: make(
      "div",
      {},
      heading("Colour cells by"),
      select,
      hint(`${count(layer.about.count)} cells. Click one for its values.`, markers.length > 0 && " Choose a marker above to move its threshold."),
      threshold,
      clusters,
    ),
    opened() {
      if (about.modality === "imc") naming ??= clusterEditor(layer, preview).then((editor) => fill(clusters, editor));
      return overlays.turn(layer, true);
    },
  };
}
