// Opening a patient and an image, and keeping the list, the address and the status in step with them.

import { get, unsaved } from "./api.js";
import { cellCard } from "./cell_card.js";
import { CellLayer } from "./cell_layer.js";
import { cellPanel } from "./cell_panel.js";
import { channelPanel } from "./channels.js";
import { Cohort } from "./cohort.js";
import { button, byId, fill, settled, toast } from "./dom.js";
import { excludePanel } from "./exclude.js";
import { labelPanel } from "./labels.js";
import { serverLayer } from "./layers.js";
import { readLink, writeLink } from "./link.js";
import { PatientList } from "./list.js";
import { loadedOnce, Overlays } from "./overlays.js";
import { patientPanel } from "./patient.js";
import { clear, currentView, placeOf, redraw, show, stage } from "./stage.js";
import { refreshStatus, showBanner } from "./status.js";
import { replacePanel, showPanels } from "./tabs.js";

const wanted = new Set(["tissue", "regions", "buds"]);
const choice = { by: "type" };
const list = new PatientList((patient) => open({ patient }));
let cohort;
let current = null;

const ownPanel = () => patientPanel(cohort, cohort.named(current.patient), showMeasure);

/** From a number to the tissue behind it: an image of its kind, with a model's own overlay. */
function showMeasure(kind, place) {
  const { name, modality } = cohort[kind][place];
  const image = cohort.named(current.patient).images.find((each) => each.modality === modality && !each.excluded);
  list.sortBy(kind, place);
  [...wanted].filter((id) => id.includes(":")).forEach((id) => wanted.delete(id));
  ["tissue", ...(kind === "risks" ? [`saliency:${name}`, `attention:${name}`] : [])].forEach((id) => wanted.add(id));
  const view = modality === current.modality && currentView();
  if (view) open({ ...current, place: placeOf(view) });
  else if (image) open({ patient: current.patient, image: image.name });
}

function updateLink() {
  const view = currentView();
  const overlays = stage.layers.filter((layer) => layer.id && wanted.has(layer.id)).map((layer) => layer.id);
  writeLink({ ...current, place: view && placeOf(view), overlays, by: choice.by });
}

function showImageButtons() {
  const { patient, image } = current;
  const tab = ({ name, modality, excluded }) => {
    const own = name === patient ? "" : name.startsWith(`${patient}_`) ? name.slice(patient.length + 1) : name;
    const words = own && own.toLowerCase() !== modality.toLowerCase() ? `${modality} · ${own}` : modality;
    return button(words, () => open({ patient, image: name }), excluded ? ".excluded" : "", { title: name, ariaPressed: name === image });
  };
  fill(byId("images"), cohort.named(patient).images.map(tab));
}

function sayNothing(words) {
  Object.assign(byId("nothing"), { textContent: words, hidden: !words });
}

async function open({ patient: name, image, place }) {
  if (unsaved.size && !confirm(`Your ${[...unsaved].join(" and ")} are not saved. Discard them?`)) return updateLink();
  unsaved.clear();
  const patient = cohort.named(name);
  const alike = ({ modality, excluded }) => modality === current?.modality && !excluded;
  const entry = [(each) => each.name === image, alike, (each) => !each.excluded, () => true].map((test) => patient.images.find(test)).find(Boolean);
  const own = (current = { patient: name, image: entry?.name, modality: entry?.modality ?? current?.modality });
  clear();
  fill(byId("overlays"));
  byId("cell").hidden = true;
  list.mark(name);
  showImageButtons();
  showPanels([ownPanel()]);
  showBanner(null);
  sayNothing(entry ? "" : "This patient has no image.");
  updateLink();
  const about = entry && (await get("image", { image: entry.name }));
  if (about && own === current) await openImage(about, entry, place);
}

async function openImage(about, entry, place) {
  showBanner(about);
  if (!about.picture) {
    sayNothing(about.problem);
    return showPanels([ownPanel(), excludePanel(about, entry)]);
  }
  const cells = about.cells && new CellLayer(about.name, about.cells);
  const layers = [...about.layers.map((each) => serverLayer(about, each)), cells].filter(Boolean).map(loadedOnce);
  if (cells && about.picture.plain) wanted.add("cells"); // a table has nothing else to show
  const overlays = new Overlays(layers, wanted, updateLink);
  const channels = about.channels && channelPanel(about);
  const card = cells && cellCard(cells);
  const panels = [
    ownPanel(),
    channels,
    cells && cellPanel(about, cells, overlays, channels, choice),
    about.labelling && labelPanel(about),
    excludePanel(about, entry),
  ].filter(Boolean);
  stage.layers = [...layers, card, ...panels.map((panel) => panel.layer)].filter(Boolean);
  stage.onClick = (point) => card?.click(point);
  showPanels(panels);
  await Promise.all([show(about.name, about.picture, channels?.inks() ?? "", place), overlays.showWanted()]);
  updateLink();
}

function follow(link) {
  const holder = cohort.patients.find(({ images }) => images.some(({ name }) => name === link.image));
  const named = holder ?? cohort.named(link.patient);
  const isLost = (link.image && !holder) || (link.patient && !named);
  if (isLost) toast(`The study has no “${link.image ?? link.patient}”.`, true);
  if (link.overlays) wanted.clear();
  link.overlays?.forEach((id) => wanted.add(id));
  choice.by = link.by ?? "type";
  const patient = named ?? cohort.patients.find(({ images }) => images.length) ?? cohort.patients[0];
  return open({ patient: patient.name, image: link.image, place: isLost ? null : link.place });
}

async function readStudy() {
  cohort = new Cohort(await get("study"));
  document.title = `${cohort.title} · Trigone`;
  byId("title").textContent = cohort.title;
  byId("simulated").hidden = !cohort.simulated;
  list.show(cohort);
}

stage.onSettle = settled(updateLink, 100);
stage.onHover = (point) => {
  const words = point ? stage.layers.map((layer) => layer.on && layer.wordsAt?.(point)) : [];
  byId("readout").textContent = words.filter(Boolean).join(" · ");
};
byId("tabs").addEventListener("click", redraw);
addEventListener("hashchange", () => follow(readLink()));
addEventListener("saved", async () => {
  await Promise.all([readStudy(), refreshStatus()]);
  showImageButtons();
  replacePanel(ownPanel());
});

readStudy()
  .then(() => follow(readLink()))
  .finally(refreshStatus);
