// What `trigone status` says: in the header, in full on a click, and over an image that it concerns.

import { get } from "./api.js";
import { button, byId, caution, count, fill, make, row } from "./dom.js";

const MOST_LISTED = 300;
const WORDS = { stale: "These results are out of date", failed: "It failed", excluded: "Excluded" };

let [latest, asked, image] = [{ items: [], problems: [] }, 0, null];

export async function refreshStatus() {
  const own = ++asked;
  const found = await get("status");
  if (own !== asked) return;
  latest = found;
  const failed = found.items.filter(({ state }) => state === "failed").length;
  const isStale = found.items.some(({ state }) => state === "stale" || state === "to do");
  const words = found.problems.length ? "The study has a problem" : isStale ? "Out of date: run the study" : "Up to date";
  byId("status").textContent = failed ? `${words} · ${count(failed)} failed` : words;
  byId("status").classList.toggle("warn", words !== "Up to date" || failed > 0);
  showBanner(image);
}

export function showBanner(about) {
  image = about;
  const item = latest.items.find((each) => each.item === about?.name && each.patient);
  const state = item && (item.state === "to do" ? "Not measured yet." : `${WORDS[item.state]} (${item.why}).`);
  const lines = [about?.picture && about.problem, state].filter(Boolean);
  Object.assign(byId("banner"), { textContent: lines.join("\n"), hidden: !lines.length });
}

byId("status").onclick = async () => {
  await refreshStatus();
  const { items, problems } = latest;
  const line = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  const lines = items.slice(-MOST_LISTED).map(({ item, patient, state, why }) => line("td", [item, patient, state, why]));
  fill(
    byId("states"),
    row(make("h2.grow", {}, byId("status").textContent), button("Close", () => byId("states").close())),
    make("p", {}, "Saved edits take effect at the next ", make("code", {}, "trigone run"), ". Reload this page after it."),
    problems.map(caution),
    items.length > 0 && make("table", {}, line("th", ["Item", "Patient", "State", "Why"]), lines),
    items.length > MOST_LISTED && make("p", {}, `And ${count(items.length - MOST_LISTED)} more, which trigone status lists.`),
  );
  byId("states").showModal();
};
