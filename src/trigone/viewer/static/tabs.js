// The tabs beside the image. A panel has `title` and `element`, and may want to hear `opened()` and `left()`.

import { button, byId, fill } from "./dom.js";

let [panels, wanted, open] = [[], "Patient", null];

function select(panel) {
  if (open !== panel) open?.left?.();
  open = panel;
  panels.forEach((each, place) => {
    each.element.hidden = each !== panel;
    byId("tabs").children[place].ariaSelected = each === panel;
  });
  panel.opened?.();
}

/** The tab that the user chose last stays open, wherever there is one of that name. */
export function showPanels(given) {
  [panels, open] = [given, null];
  const tab = (panel) => button(panel.title, () => ((wanted = panel.title), select(panel)), "", { role: "tab" });
  fill(byId("tabs"), panels.map(tab));
  fill(byId("panels"), panels.map((panel) => panel.element));
  select(panels.find((panel) => panel.title === wanted) ?? panels[0]);
}

export function replacePanel(panel) {
  const old = panels.find((each) => each.title === panel.title);
  panel.element.hidden = old.element.hidden;
  old.element.replaceWith(panel.element);
  old.element = panel.element;
}
