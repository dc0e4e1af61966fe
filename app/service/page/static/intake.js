// The three ways in for a file: picked, dropped or pasted.

import { byId } from "./dom.js";

/** Calls `open` with the files that the user gave, of which there is at least one. */
export function onFiles(open) {
  const offer = (files) => files.length && open([...files]);

  // It has no `accept` list: DICOM files often have no suffix.
  const picker = byId("picker");
  picker.addEventListener("change", () => {
    offer(picker.files);
    picker.value = "";
  });
  for (const button of document.querySelectorAll("[data-pick]")) {
    button.addEventListener("click", () => picker.click());
  }

  document.addEventListener("paste", (event) => offer(event.clipboardData.files));

  const highlight = (on) => document.body.classList.toggle("dragging", on);
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    highlight(event.dataTransfer.types.includes("Files"));
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    highlight(false);
    offer(event.dataTransfer.files);
  });
}
