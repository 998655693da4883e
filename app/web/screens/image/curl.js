// The request that the page made, as a command. It names a variable in place of the key.

import { downloadBlob } from "../../core/files.js";
import { access } from "../../core/session.js";
import { createButton, createHint, createRow } from "../../ui/controls.js";
import { html } from "../../ui/dom.js";

const quoteArgument = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const buildUrl = (route) => quoteArgument(new URL(route, location.href).href);

function buildCommand({ file, url }, fields) {
  // Inside curl's own double quotes, a name may hold the commas and semicolons that -F would parse.
  const escaped = `"${file.name.replace(/["\\]/g, "\\$&")}"`;
  const name = /^[\w. -]+$/.test(file.name) ? file.name.replace(/^-$/, "./-") : escaped;
  return [
    ...(url ? [`curl -fsS ${buildUrl(url)} |`] : []),
    `curl ${buildUrl("v1/locate")}`,
    ...(access.signedIn ? ['-H "Authorization: Bearer $KEY"'] : []),
    `-F ${quoteArgument(`image=@${url ? "-" : name}`)}`,
    ...Object.entries(fields).map(
      ([option, value]) => `--form-string ${quoteArgument(`${option}=${value}`)}`,
    ),
  ].join(" \\\n  ");
}

/** A sample is fetched by the command itself. A pasted image is in no file until it is saved. */
export function createCurlPanel(source, fields) {
  const text = html("pre", { class: "curl", tabindex: 0 }, buildCommand(source, fields));
  const copy = createButton("Copy curl command", () => {
    // navigator.clipboard exists only over HTTPS and on localhost, and a car park's LAN is neither.
    getSelection().selectAllChildren(text);
    copy.textContent = document.execCommand("copy") ? "Copied" : "Selected: now copy it";
  });
  const isPasted = !source.url && !source.onDisk;
  return [
    text,
    !source.url &&
      createHint(
        isPasted
          ? `Save the picture as ${source.file.name}, and run this in its folder.`
          : "Run this in the picture's folder.",
      ),
    createRow(
      copy,
      isPasted &&
        createButton("Save the picture", () => downloadBlob(source.file, source.file.name)),
    ),
  ];
}
