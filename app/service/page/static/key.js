// The API key. It lives in this module's memory, and nowhere else.

import { byId } from "./dom.js";

const dialog = byId("key-dialog");
const input = byId("key");

export let key = null;

/** Resolves to whether a key was entered. Requests that are refused together share one prompt. */
export function askForKey() {
  if (!dialog.open) {
    byId("key-refused").hidden = key === null;
    key = null;
    dialog.returnValue = "";
    dialog.showModal();
  }
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(key !== null), { once: true });
  });
}

dialog.addEventListener("close", () => {
  if (dialog.returnValue === "entered") key = input.value.trim();
  input.value = "";
});
