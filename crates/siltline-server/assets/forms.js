// Turns forms into the JSON that the API takes. A field's name is the dotted path of its setting.

const list = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

const parsers = {
  verbatim: (text) => text,
  one: (text) => [text],
  list,
  groups: (text) => text.split("\n").map(list).filter((group) => group.length > 0),
  scalar: (text) => (/^(\d{1,15}|true|false)$/.test(text.trim()) ? JSON.parse(text) : text.trim()),
  pairs: (text) =>
    Object.fromEntries(
      list(text).map((pair) => {
        const [own, other = own] = pair.split("=").map((name) => name.trim());
        return [own, other];
      }),
    ),
};

const isTable = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** `undefined` for a field that leaves its setting at the default. */
function valueOf(control) {
  if (control.type === "checkbox") {
    return String(control.checked) === control.dataset.default ? undefined : control.checked;
  }
  if (control.value.trim() === "" || (control.type === "radio" && !control.checked)) return undefined;
  return (parsers[control.dataset.type] ?? ((text) => text.trim()))(control.value);
}

function put(settings, path, value) {
  if (value === undefined) return;
  const names = path.split(".");
  const last = names.pop();
  names.reduce((parent, name) => (parent[name] ??= {}), settings)[last] = value;
}

function rowsOf(group) {
  const rows = [...group.querySelectorAll(":scope > .row")].map((row) =>
    Object.fromEntries([...row.querySelectorAll("[name]")].map((control) => [control.name, valueOf(control)])),
  );
  if (rows.length === 0) return undefined;
  return group.dataset.type === "map" ? Object.fromEntries(rows.map((row) => [row.key, row.value])) : rows;
}

/** Fields whose names start with `_` only steer the form. */
export function read(form) {
  const settings = {};
  for (const control of form.querySelectorAll("[name]:not(:disabled, [name^='_'], .row *)")) {
    put(settings, control.name, valueOf(control));
  }
  for (const group of form.querySelectorAll("[data-rows]")) put(settings, group.dataset.rows, rowsOf(group));
  return settings;
}

/**
 * The merge patch from `before` to `after`, so that a save leaves alone what it did not change.
 * With `prune`, a table whose fields are all empty is removed whole.
 */
export function difference(before, after, prune) {
  const patch = {};
  for (const name of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [was, is] = [before[name], after[name]];
    if (JSON.stringify(was) === JSON.stringify(is)) continue;
    const descends = isTable(was) && (isTable(is) || (is === undefined && !prune));
    patch[name] = descends ? difference(was, is ?? {}, prune) : (is ?? null);
  }
  return patch;
}

export function fill(form, values) {
  form.reset();
  for (const control of form.querySelectorAll("[name]")) {
    const value = values?.[control.name];
    if (value === undefined || control.type === "radio") continue;
    if (control.type === "checkbox") control.checked = Boolean(value);
    else control.value = value ?? "";
  }
}

/** Shows the fields whose `data-when` holds, and takes the others out of the form. */
export function showRelevantFields(form) {
  const current = (name) =>
    name === "family"
      ? (form.elements.source.selectedOptions[0].dataset.family ?? "").split(" ")
      : [form.elements[name].value];
  for (const field of form.querySelectorAll("[data-when]")) {
    field.hidden = !field.dataset.when.split(" ").every((condition) => {
      const [name, wanted] = condition.split("=");
      return current(name).some((value) => wanted.split("|").includes(value));
    });
    for (const control of field.querySelectorAll("[name]")) control.disabled = field.hidden;
  }
}
