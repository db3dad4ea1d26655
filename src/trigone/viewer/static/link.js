// The page's address names what is on screen: #patient=…&image=…&x=…&y=…&width=…&overlay=…&cells=…

import { byId, toast } from "./dom.js";

export function readLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const [x, y, width] = ["x", "y", "width"].map((key) => parseFloat(link.get(key)));
  const place = Number.isFinite(x + y + width) && width > 0 ? { x, y, width } : null;
  const overlays = link.has("overlay") ? link.getAll("overlay").filter(Boolean) : null;
  return { patient: link.get("patient"), image: link.get("image"), place, overlays, by: link.get("cells") };
}

/** It also takes the token out of the address, so that a copied link does not hold it. */
export function writeLink({ patient, image, place, overlays, by }) {
  const link = new URLSearchParams({ patient, ...(image && { image }) });
  if (place) {
    Object.entries(place).forEach(([key, um]) => link.set(key, um.toFixed(1)));
    (overlays.length ? overlays : [""]).forEach((id) => link.append("overlay", id));
    if (overlays.includes("cells") && by !== "type") link.set("cells", by);
  }
  history.replaceState(null, "", `${location.pathname}#${link}`);
}

byId("copy-link").onclick = async () => {
  await navigator.clipboard.writeText(location.href);
  toast("Link copied.");
};
