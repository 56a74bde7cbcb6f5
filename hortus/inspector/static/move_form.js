// The form in which a person takes an agent's turn. Its fields are made from the JSON Schemas of the actions.
import { fill, h } from "./dom.js";
import { muted } from "./parts.js";

/** `onMove` gets the action, the reason, and each argument as JSON text, in which no long number is rounded. */
export function moveForm(actions, onMove) {
  const chooser = h(
    "select",
    { onchange: choose },
    actions.map(({ name }) => h("option", name)),
  );
  const [own, reason] = [h("div.stack.tight"), h("input", { placeholder: "Optional" })];
  let fields = [];

  function choose() {
    const { description, parameters: schema } = actions[chooser.selectedIndex];
    const required = Array.isArray(schema.required) ? schema.required : [];
    fields = Object.entries(schema.properties ?? {}).map(([name, each]) =>
      field(name, resolved(each, schema), required.includes(name)),
    );
    fill(
      own,
      muted(description),
      fields.map(({ element }) => element),
    );
  }

  function onsubmit(event) {
    event.preventDefault();
    const given = fields.map(({ name, json }) => [name, json()]).filter(([, json]) => json !== "");
    onMove({ action: actions[chooser.selectedIndex].name, arguments: Object.fromEntries(given), reason: reason.value });
  }

  choose();
  return h(
    "form.move.stack.tight",
    { onsubmit },
    labelled("Action", chooser),
    own,
    labelled("Your reason", reason),
    h("div.answers", h("button.primary", "Take the turn")),
  );
}

function labelled(name, control, hint) {
  control.ariaLabel = name;
  return h("label.field", h("span", name), control, hint && h("small.muted", hint));
}

/** Follows a reference, and takes a value that may also be null for that value. */
function resolved(schema, root, depth = 0) {
  const { $ref: reference, anyOf, oneOf, ...rest } = schema ?? {};
  const [, folder, name] = reference?.split("/") ?? [];
  const options = (anyOf ?? oneOf ?? []).filter((option) => option.type !== "null");
  const inner = reference ? root[folder]?.[name] : options.length === 1 && options[0];
  const takesNull = options.length < (anyOf ?? oneOf ?? []).length;
  return inner && depth < 8 ? { takesNull, ...resolved(inner, root, depth + 1), ...rest } : { takesNull, ...rest };
}

/** A field that is left empty is not sent, so its default holds. */
function field(name, schema, isRequired) {
  const isNullable = schema.takesNull || [schema.type].flat().includes("null");
  const required = isRequired && !isNullable && (schema.type !== "string" || schema.minLength > 0);
  const [control, read] = controlFor(schema, { required });
  const blank = !isRequired ? "" : isNullable ? "null" : '""';
  const bounds = { minimum: "at least", exclusiveMinimum: "above", maximum: "at most", exclusiveMaximum: "below" };
  const hints = [
    schema.description,
    ...Object.entries(bounds).map(([key, text]) => key in schema && `${text} ${JSON.stringify(schema[key])}`),
    "default" in schema ? `${JSON.stringify(schema.default)} if left empty` : !isRequired && "optional",
  ];
  const element = labelled(name, control, hints.filter(Boolean).join(" · "));
  return { name, element, json: () => (control.value === "" ? blank : read(control.value)) };
}

/** A control, and the function that turns its text into JSON. */
function controlFor(schema, attributes) {
  const choices = schema.enum ?? ("const" in schema ? [schema.const] : schema.type === "boolean" && [true, false]);
  if (choices) {
    const option = (each) => h("option", { value: JSON.stringify(each) }, each?.rawJSON ?? String(each));
    return [h("select", attributes, h("option", { value: "" }), choices.map(option)), String];
  }
  if (schema.type === "string") return [h("textarea", { rows: 1, ...attributes }), JSON.stringify];
  if (["integer", "number"].includes(schema.type)) {
    // A browser takes 007 and .5 for numbers, and JSON does not.
    const asJson = (text) => text.replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, "$10.");
    return [h("input", { type: "number", step: "any", ...attributes }), asJson];
  }
  const placeholder = { array: "A list as JSON, such as [1, 2]", object: 'As JSON, such as {"id": 7}' }[schema.type];
  return [h("textarea.json", { rows: 1, placeholder: placeholder ?? "As JSON", ...attributes }), String];
}
