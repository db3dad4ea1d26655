// Talking to the server. Whatever fails and is not caught is shown to the user.

import { toast } from "./dom.js";

class Refusal extends Error {}

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Refusal) event.preventDefault();
  toast(event.reason.message, true);
});

export const address = (route, query = {}) => `api/${route}?${new URLSearchParams(query)}`;

async function ask(route, query, options) {
  const answer = await fetch(address(route, query), options).catch(() => {
    throw new Refusal("The viewer has stopped. Start it again with “trigone view”.");
  });
  if (answer.ok) return answer;
  if (answer.status !== 422) throw new Refusal(await answer.text());
  const { message, detail } = await answer.json();
  throw new Refusal(message ?? detail.map((each) => `${each.loc.at(-1)}: ${each.msg}`).join("\n"));
}

export const get = async (route, query) => (await ask(route, query)).json();
export const getArray = async (Kind, route, query) => new Kind(await (await ask(route, query)).arrayBuffer());

export async function put(route, query, body) {
  const options = { method: "PUT", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  return (await ask(route, query, options)).json();
}

/** Save an edit and say so. The page then hears "saved". */
export async function save(route, query, body, words = "Saved. The next run will use it.") {
  const answer = await put(route, query, body);
  toast(words);
  dispatchEvent(new Event("saved"));
  return answer;
}

/** The names of edits that are not saved yet. */
export const unsaved = new Set();
export const markUnsaved = (name, is) => (is ? unsaved.add(name) : unsaved.delete(name));

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
