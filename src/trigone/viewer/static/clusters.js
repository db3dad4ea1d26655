// Naming the IMC clusters of the whole study. Clusters that share a name are merged.

import { get, markUnsaved, save } from "./api.js";
import { button, count, fill, heading, hint, make, option, row, spelled, swatch } from "./dom.js";

const keyOf = (name) => name.trim().replace(/\s+/g, " ").toLowerCase();

export async function clusterEditor(layer, preview) {
  const { cluster: own, type: types } = layer.about.groupings;
  const [first, codes] = await Promise.all([get("clusters"), layer.codesOf("cluster"), layer.loaded()]);
  const [list, names] = [make("div"), make("datalist", { id: "cluster-names" })];
  const saveButton = button("Save names", send, ".primary");
  const undoButton = button("Discard", () => (start(stored), show()));
  let stored, clusters;

  const twinOf = (cluster) => clusters.find((other) => other !== cluster && keyOf(other.name) === keyOf(cluster.name));

  function colourOf({ name }) {
    const leader = clusters.find((other) => keyOf(other.name) === keyOf(name));
    const found = types.find((type) => keyOf(type.name) === keyOf(name)) ?? own.find((each) => each.name === leader.cluster);
    return found?.colour ?? [200, 200, 200];
  }

  function show() {
    const merged = [...new Map(clusters.map((each) => [keyOf(each.name), each])).values()];
    const nameOf = (entry) => keyOf(clusters.find((each) => each.cluster === entry.name)?.name ?? "");
    const places = own.map((entry) => merged.findIndex((each) => keyOf(each.name) === nameOf(entry)));
    const entries = merged.map((each) => ({ name: each.name, colour: colourOf(each) }));
    return preview("Clusters by their names", codes.map((code) => places[code] ?? -1), entries);
  }

  function refresh(isChanged) {
    markUnsaved("cluster names", isChanged);
    saveButton.disabled = undoButton.disabled = !isChanged;
    fill(names, [...new Set(clusters.map((each) => each.name))].map((name) => option(name)));
    clusters.forEach((each) => each.refresh());
  }

  function line(cluster) {
    const name = make("input.grow", { type: "text", value: cluster.name, ariaLabel: `Name of cluster ${cluster.cluster}` });
    const kinds = stored.compartments.map((each) => option(each, spelled(each)));
    const compartment = make("select", { ariaLabel: `Compartment of cluster ${cluster.cluster}` }, kinds);
    const [mark, facts] = [make("span"), hint()];
    name.setAttribute("list", names.id);
    name.oninput = () => {
      cluster.name = name.value;
      cluster.compartment = twinOf(cluster)?.compartment ?? cluster.compartment;
      refresh(true);
      show();
    };
    compartment.onchange = () => {
      for (const other of clusters) if (keyOf(other.name) === keyOf(cluster.name)) other.compartment = compartment.value;
      refresh(true);
    };
    cluster.refresh = () => {
      const [twin, cells] = [twinOf(cluster), Number(cluster.cells)];
      compartment.value = cluster.compartment;
      fill(mark, swatch(colourOf(cluster)));
      const words = [`Cluster ${cluster.cluster}`, cells && `${count(cells)} cells`, cluster.markers, twin && `merged with ${twin.cluster}`];
      facts.textContent = words.filter(Boolean).join(" · ");
    };
    return make("div.cluster", {}, row(mark, name, compartment), facts);
  }

  function start(from) {
    stored = from;
    clusters = structuredClone(from.clusters);
    fill(list, clusters.map(line));
    refresh(false);
  }

  async function send() {
    const named = Object.fromEntries(clusters.map((each) => [each.cluster, [each.name, each.compartment]]));
    start(await save("clusters", {}, { version: stored.version, clusters: named }));
  }

  start(first);
  const how = hint("These names hold for the whole study. To merge clusters, give them the same name.");
  return [heading("Clusters"), how, list, names, make("div.row.saving", {}, saveButton, undoButton)];
}
