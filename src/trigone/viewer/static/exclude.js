// The Exclude tab: artefacts within an image, or the whole image with a reason.

import { save } from "./api.js";
import { button, caution, fill, heading, hint, make, row } from "./dom.js";
import { Drawing } from "./drawing.js";

const LOOK = { name: "Artefact", colour: [255, 70, 70] };
const NEW_CLUSTERS = "Excluding IMC cells of a development patient changes the clusters, so do it before you name them.";

/** `entry` is the image as the patient's list has it. */
export function excludePanel(about, entry) {
  const drawing = about.picture && about.kind !== "bag" && new Drawing("artefacts", about.name, () => LOOK);
  const whole = make("div");

  function show(excluded) {
    const send = async (reason) => show((await save("exclusion", { image: about.name }, { reason })).excluded);
    if (excluded) return fill(whole, caution(`Excluded: ${excluded}`), button("Include it again", () => send("")));
    const reason = make("input.wide", { type: "text", maxLength: 500, placeholder: "Reason, such as out of focus", ariaLabel: "Reason" });
    const exclude = button("Exclude this image", () => send(reason.value), ".primary", { disabled: true });
    reason.oninput = () => (exclude.disabled = !reason.value.trim());
    fill(whole, reason, row(exclude), hint("The reason goes into the report."));
  }

  show(entry.excluded);
  const element = make(
    "div",
    {},
    heading("Artefacts"),
    drawing
      ? [hint("Draw round a fold, blur or ink, and the next run excludes it. Hold Shift to move the image."), drawing.tools, drawing.list]
      : hint("This image can only be used or excluded whole."),
    heading("The whole image"),
    whole,
    about.modality === "imc" && caution(NEW_CLUSTERS),
  );
  return { title: "Exclude", element, layer: drawing, left: () => drawing && drawing.choose(0, null) };
}
