// Replaces a list with a spreadsheet's plates.

import { sendJson } from "../../core/api.js";
import { readIntoMemory } from "../../core/files.js";
import { formatCount } from "../../core/format.js";
import { createField, createSelect } from "../../ui/controls.js";
import { confirmAction, openFormDialog } from "../../ui/dialogs.js";
import { getListRoute } from "./entries.js";

export const CSV_FILES = ".csv,.tsv,.txt,text/csv";
export const CSV_HELP =
  "A CSV file needs a column named plate. It may also have label, valid_from and valid_until.";

/** Resolves to the list as it is afterwards, or to undefined if the operator cancelled. */
export async function importFile(name, count, file) {
  if (/\.(xlsx?|ods|numbers)$/i.test(file.name))
    throw new Error(`“${file.name}” is a workbook. Save its sheet as CSV, and import that.`);
  const body = await readIntoMemory(file);
  const words = `The ${formatCount(count, "plate")} on ${name} will be replaced by those in ${file.name}.`;
  if (count && !(await confirmAction("Replace this list?", words, "Replace"))) return undefined;
  const uploadFile = (dates) =>
    sendJson("PUT", getListRoute(name), { body, query: { dates } }).catch((error) => {
      throw error.status < 500
        ? Object.assign(error, { message: `“${file.name}” was not imported: ${error.message}` })
        : error;
    });
  try {
    return await uploadFile();
  } catch (error) {
    const [, example] = error.message.match(/('[^']+') may have the day or the month first/) ?? [];
    if (!example) throw error;
    const order = createSelect(
      [
        ["", "Choose…"],
        ["dmy", "The day first"],
        ["mdy", "The month first"],
      ],
      { required: true },
    );
    return openFormDialog({
      title: "How are its dates written?",
      content: createField(`Dates such as ${example} have`, order),
      action: "Import",
      submit: () => uploadFile(order.value),
    });
  }
}
