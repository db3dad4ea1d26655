// The list of patients, with one biomarker and one model's risk at a time.

import { button, byId, count, counted, fill, make, number, option } from "./dom.js";

const byName = new Intl.Collator("en", { numeric: true }).compare;

export const groupBadge = (group) => group && make(`span.badge.${group === "high" ? "high" : "low"}`, {}, group);

export class PatientList {
  #chosen = { biomarkers: 0, risks: 0 };
  #order = { column: "patient", sign: 1 };
  #rows = new Map();

  constructor(onOpen) {
    this.onOpen = onOpen;
    byId("search").oninput = () => this.#fill();
    byId("patients").onkeydown = (event) => {
      const line = event.target.closest("tbody tr");
      const next = { ArrowDown: line?.nextSibling, ArrowUp: line?.previousSibling, Enter: line }[event.key];
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.click();
    };
  }

  show(cohort) {
    this.cohort = cohort;
    const choice = (kind, words) => {
      const options = cohort[kind].map((measure, place) => option(place, measure.name));
      const select = make("select.grow", { value: this.#chosen[kind], ariaLabel: words }, options);
      select.onchange = () => ((this.#chosen[kind] = Number(select.value)), this.#fill());
      return options.length > 1 && make("div.row", {}, make("span.quiet", {}, words), select);
    };
    fill(byId("choices"), choice("biomarkers", "Biomarker"), choice("risks", "Model"));
    this.#fill();
  }

  sortBy(kind, place) {
    this.#chosen[kind] = place;
    this.#order = { column: kind, sign: -1 };
    this.show(this.cohort);
  }

  mark(name) {
    this.current = name;
    this.#rows.forEach((line, own) => Object.assign(line, { ariaCurrent: own === name, tabIndex: own === name ? 0 : -1 }));
    this.#rows.get(name)?.scrollIntoView({ block: "nearest" });
  }

  #columns() {
    const [marker, risk] = ["biomarkers", "risks"].map((kind) => this.cohort[kind][this.#chosen[kind]]);
    const measured = (id, title, measure) => ({
      id,
      title,
      tip: `${measure.name}. ${measure.definition}`,
      key: (patient) => measure.values[patient.place],
      cell: (patient) => [groupBadge(measure.groups?.[patient.place]), number(measure.values[patient.place]), this.#rank(measure, patient)],
    });
    const flag = ({ flags }) => flags.length > 0 && make("span.flag", { title: flags.join("\n") }, "⚑");
    return [
      { id: "patient", title: "Patient", key: (patient) => patient.name, cell: (patient) => patient.name },
      marker && measured("biomarkers", marker.name, marker),
      risk && measured("risks", "Risk", risk),
      { id: "flags", title: "⚑", tip: "Quality flags and exclusions", key: (patient) => patient.flags.length, cell: flag },
    ].filter(Boolean);
  }

  #rank(measure, patient) {
    const proportion = this.cohort.standing(measure, patient);
    return proportion !== null && make("div.rank", { title: "Rank in the cohort" }, make("div", { style: { width: `${100 * proportion}%` } }));
  }

  #header(column) {
    const isSorted = column.id === this.#order.column;
    const sort = () => {
      this.#order = { column: column.id, sign: isSorted ? -this.#order.sign : column.id === "patient" ? 1 : -1 };
      this.#fill();
    };
    const ariaSort = isSorted ? (this.#order.sign > 0 ? "ascending" : "descending") : null;
    return make(`th.${column.id}`, { ariaSort }, button(column.title, sort, ".plain", { title: column.tip ?? "" }));
  }

  #found() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const groups = this.cohort.risks[this.#chosen.risks]?.groups;
    return this.cohort.patients.filter(({ name, cohort, flags, images, place }) => {
      const text = [name, cohort, groups?.[place], flags, images.map((image) => [image.name, image.modality])].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }

  #fill() {
    const [columns, found, { sign }] = [this.#columns(), this.#found(), this.#order];
    const { key } = columns.find((column) => column.id === this.#order.column) ?? columns[0];
    found.sort((one, other) => {
      const [a, b] = [key(one), key(other)];
      return (a === null) - (b === null) || sign * (typeof a === "string" ? byName(a, b) : a - b); // missing values go last
    });
    const line = (patient) => make("tr", { onclick: () => this.onOpen(patient.name) }, columns.map((column) => make("td", {}, column.cell(patient))));
    this.#rows = new Map(found.map((patient) => [patient.name, line(patient)]));
    fill(byId("patients").tHead, make("tr", {}, columns.map((column) => this.#header(column))));
    fill(byId("patients").tBodies[0], [...this.#rows.values()]);
    const all = counted(this.cohort.patients.length, "patient");
    byId("count").textContent = found.length === this.cohort.patients.length ? all : `${count(found.length)} of ${all}`;
    this.mark(this.current);
  }
}
