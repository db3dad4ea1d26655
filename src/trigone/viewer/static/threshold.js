// One marker's threshold over the histogram of its cells. Cells are reclassified as it moves; only Save changes the study.

import { get, save } from "./api.js";
import { button, count, css, fill, heading, hint, make, number, rounded, row } from "./dom.js";

const BINS = 80;
const NEGATIVE = [140, 140, 140];

/** Linear near zero and logarithmic above, from 0 to 1 over the values. */
function axisOf(values) {
  const top = values.reduce((most, value) => (value > most ? value : most), 0) * 1.1 || 1;
  const [knee, length] = [top / 50, Math.asinh(50)];
  return { top, place: (value) => Math.asinh(Math.max(value, 0) / knee) / length, value: (place) => Math.sinh(place * length) * knee };
}

function histogram(values, axis, colour) {
  const counts = new Uint32Array(BINS);
  for (const value of values) counts[Math.floor(axis.place(value) * BINS)]++;
  const tallest = Math.sqrt(Math.max(...counts, 1));
  const canvas = make("canvas.histogram", { width: 8 * BINS, height: 180 });
  const context = canvas.getContext("2d");
  canvas.cutAt = (threshold) => {
    const cut = axis.place(threshold) * BINS;
    context.reset();
    counts.forEach((cells, bin) => {
      context.fillStyle = bin + 0.5 >= cut ? css(colour) : "#b4bcc4";
      context.fillRect(8 * bin, 180, 7, (-176 * Math.sqrt(cells)) / tallest);
    });
    context.fillStyle = "#1b1f24";
    context.fillRect(8 * cut - 1, 0, 3, 180);
  };
  return canvas;
}

export async function thresholdEditor(layer, { name, colour }, show) {
  const [values, known] = await Promise.all([layer.valuesOf(name), get("thresholds", layer.query)]);
  const [axis, codes] = [axisOf(values), new Int32Array(values.length)];
  const chart = histogram(values, axis, colour);
  const slider = make("input.wide", { type: "range", min: 0, max: 1, step: 0.002, ariaLabel: "Move the threshold" });
  const box = make("input", { type: "number", step: "any", required: true, ariaLabel: "Threshold" });
  const [positive, saving] = [make("b", { id: "positive" }), make("div")];

  function classify(threshold) {
    const least = Math.fround(threshold); // as the intensities are stored
    let found = 0;
    for (let cell = 0; cell < values.length; cell++) found += codes[cell] = values[cell] >= least ? 1 : 0;
    slider.value = axis.place(threshold);
    positive.textContent = `${count(found)} positive (${((100 * found) / (values.length || 1)).toFixed(1)}%)`;
    chart.cutAt(threshold);
    show(`${name} from ${threshold}`, codes, [{ name: "negative", colour: NEGATIVE }, { name: "positive", colour }]);
  }

  function start(state) {
    classify((box.valueAsNumber = state?.saved ?? state?.measured ?? rounded(state ? axis.top : axis.value(0.6))));
    if (!state) return fill(saving, hint("The study uses no threshold for this marker here, so this one affects only the display."));
    const scope = (text, checked) => make("label.row", {}, make("input", { type: "radio", name: "scope", checked }), text);
    const batch = scope(`Every image of this staining batch${state.batch && ` (${state.batch})`}`, !state.for_image);
    const send = async (value, isBatch) => start((await save("thresholds", layer.query, { marker: name, value, batch: isBatch }))[name]);
    fill(
      saving,
      hint(`The last run used ${state.measured === null ? "none" : number(state.measured)}.`, state.saved !== null && ` Your saved threshold is ${state.saved}.`),
      batch,
      scope("Only this image", state.for_image),
      row(
        button("Save threshold", () => box.reportValidity() && send(box.valueAsNumber, batch.firstChild.checked), ".primary"),
        state.saved !== null && button("Remove my edit", () => send(null, !state.for_image)),
      ),
    );
  }

  slider.oninput = () => classify((box.valueAsNumber = rounded(axis.value(slider.valueAsNumber))));
  box.oninput = () => box.validity.valid && classify(box.valueAsNumber);
  start(known[name]);
  return [heading("Threshold"), chart, slider, row("From", box, positive), saving];
}
