// The name of a new camera or list.

import { createInput } from "./controls.js";

export const NAME_RULE = "Up to 64 letters, digits, spaces and . : - _";

export const createNameInput = (attributes) =>
  createInput({ name: "name", required: true, maxlength: 64, ...attributes });

/** Throws unless the service would take this as a name. */
export function validateName(control) {
  const name = control.value.trim();
  if (!/^[\p{L}\p{N}_][\p{L}\p{N}_ .:-]{0,63}$/u.test(name)) {
    throw new Error(
      `${control.name}: start with a letter or a digit, and use only those, spaces and . : - _`,
    );
  }
  return name;
}
