// The form, and what happens when the user acts. All state is in the browser's history.

const byId = (id) => document.getElementById(id);
const form = document.querySelector("form");
const LONG_CHOICE = 11; // characters: a longer choice gets the form's whole width
const FIRST_VISITS = [0];
const SHEET = { width: "182mm", pixelsHigh: 940, leastZoom: 0.5 }; // within the margins

// `result` is the last one that was calculated, and `earlier` the last for other values.
let state = { result: null, earlier: null, cause: 0 };
let inputsMade = 0;
let lastRequest = 0;

// Return a labelled input, with its hint and a place for a remark.
function inputRow(key, label, hint, control, isLong = false) {
  const id = `input-${inputsMade++}`;
  Object.assign(control, { id }).dataset.key = key;
  control.setAttribute("aria-describedby", `${id}-hint ${id}-remark`);
  return element(
    "div",
    { class: isLong ? "field long" : "field" },
    element(
      "div",
      { class: "words" },
      element("label", { for: id }, label),
      element("small", { id: `${id}-hint` }, hint),
    ),
    control,
    element("p", { class: "remark", id: `${id}-remark` }),
  );
}

const labelOf = ({ label, unit }) => (unit ? `${label} (${unit})` : label);

function hintOf(field) {
  if (field.choices.length) return "";
  return [field.typical && `Studied: about ${rangeOf(field)}`, field.hint].filter(Boolean).join(". ");
}

function fieldRow(key, field, hint = hintOf(field)) {
  // A phone's keypad for numbers has no minus sign.
  if (!field.choices.length)
    return inputRow(
      key,
      labelOf(field),
      hint,
      element("input", field.studied[0] < 0 || !field.typical ? {} : { inputmode: "decimal" }),
    );
  const options = field.choices.map(([value, words]) =>
    element("option", { value: value ?? words }, words),
  );
  const select = element("select", {}, element("option", { value: "" }, "unknown"), options);
  return inputRow(
    key,
    labelOf(field),
    hint,
    select,
    field.choices.some(([, words]) => words.length > LONG_CHOICE),
  );
}

const orADate = HISTORY?.entry_date ? "Or a date" : "";
const timeRow = (key) =>
  inputRow(key, labelOf({ label: "Time since entry", unit: TIME.unit }), orADate, element("input"));

function addVisit(number) {
  const remove = element("button", { type: "button", class: "quiet" }, "Remove this visit");
  const visit = element(
    "fieldset",
    { "data-visit": number },
    element("legend"),
    timeRow(`time:${number}`),
    HISTORY.measurements.map((field) => fieldRow(`${number}:${field.name}`, field)),
    remove,
  );
  remove.onclick = () => {
    visit.remove();
    numberVisits();
    byId("add-visit").focus();
    edited();
  };
  byId("visits").append(visit);
  numberVisits();
  return visit;
}

function numberVisits() {
  form
    .querySelectorAll("[data-visit] legend")
    .forEach((legend, place) => (legend.textContent = `Visit ${place + 1}`));
}

// Three small inputs write one line of the box of records, into which lines can also be pasted.
function buildRecords() {
  const fields = [...HISTORY.measurements, ...HISTORY.events];
  const codes = element(
    "select",
    {},
    fields.map((field, place) => element("option", { value: place }, labelOf(field))),
  );
  const rows = [
    timeRow(""),
    inputRow("", "Test or diagnosis", "", codes, true),
    inputRow("", "Value", "", element("input")),
  ];
  const [time, value] = [rows[0], rows[2]].map((row) => row.querySelector("input"));
  const box = element("textarea", { rows: 6, spellcheck: "false" });
  rows[2].id = "new-value";
  byId("new-record").append(...rows);
  byId("history").append(
    inputRow(
      "records",
      "Records",
      "One on each line: time, code, value. You can edit them here, or paste from a spreadsheet.",
      box,
      true,
    ),
  );
  codes.onchange = () => {
    const field = fields[codes.value];
    rows[2].hidden = HISTORY.events.includes(field);
    rows[2].querySelector("small").textContent =
      hintOf(field) ||
      listed(
        field.choices.map(([, words]) => words),
        10,
      );
    value.value = "";
  };
  codes.onchange();
  byId("add-record").onclick = () => {
    if (!time.value.trim()) return time.focus();
    const cells = [time.value, fields[codes.value].name, value.value]
      .map((cell) => cell.trim())
      .filter(Boolean);
    const quoted = cells.map((cell) =>
      /[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell,
    );
    box.value = `${box.value.trimEnd()}\n${quoted.join(", ")}\n`.trimStart();
    box.scrollTop = box.scrollHeight;
    value.value = "";
    edited();
  };
  byId("new-record").onkeydown = (event) => {
    if (event.key !== "Enter" || event.target === codes) return;
    event.preventDefault();
    byId("add-record").click();
  };
}

function buildForm() {
  const person = byId("person");
  if (ENTRY) {
    const hint = (field) =>
      takesADate(field)
        ? "Required. As 2020-01-31"
        : ENTRY.is_narrowed && ENTRY.fields.length === 1
          ? `Required: ${entrySpan()}`
          : `Required. Studied: about ${field.typical ? rangeOf(field) : entrySpan()}`;
    person.append(
      ...ENTRY.fields
        .slice()
        .reverse()
        .map((field) => fieldRow(`x:${field.name}`, field, hint(field))),
    );
  }
  person.append(...MODEL.covariates.map((field) => fieldRow(`x:${field.name}`, field)));
  if (HISTORY) {
    const [first, last] = HISTORY.landmarks;
    if (HISTORY.entry_date)
      person.append(
        fieldRow(
          "entry-date",
          HISTORY.entry_date,
          "Such as 2020-01-31. Only needed with other dates",
        ),
      );
    const hint = `Required: ${written(first, 6)} to ${duration(last, TIME.unit)} since entry. ${orADate}`;
    byId("period").append(
      first < last
        ? inputRow(
            "landmark",
            labelOf({ label: "Predict from", unit: TIME.unit }),
            hint,
            element("input"),
          )
        : element(
            "p",
            { class: "note" },
            `The risks count from ${TIME.unit ? "" : "time "}${duration(first)} after entry, and use the history up to then.`,
          ),
    );
    if (HISTORY.as_records) buildRecords();
    else
      byId("add-visit").onclick = () => {
        addVisit(Math.max(-1, ...typedNow().visits) + 1)
          .querySelector("input")
          .focus();
        edited();
      };
  }
  const usual = TIME.horizons.map((time) => duration(time)).join(", ");
  const label = labelOf({ label: "Risks within", unit: HORIZON_UNIT });
  byId("period").append(
    inputRow(
      "horizons",
      label,
      `One or more times: ${offeredHorizons()}. If empty: ${usual}`,
      element("input"),
    ),
  );
}

const inputs = () => [...form.querySelectorAll("[data-key]")].filter((input) => input.dataset.key);

function typedNow() {
  return {
    texts: Object.fromEntries(
      inputs()
        .filter((input) => input.value)
        .map((input) => [input.dataset.key, input.value]),
    ),
    visits: [...form.querySelectorAll("[data-visit]")].map((visit) => Number(visit.dataset.visit)),
    asMissing: byId("as-missing").checked,
  };
}

function fillForm({ texts = {}, visits = FIRST_VISITS, asMissing = false }) {
  if (byId("visits")) {
    byId("visits").replaceChildren();
    visits.forEach(addVisit);
  }
  for (const input of inputs()) input.value = texts[input.dataset.key] ?? "";
  byId("as-missing").checked = asMissing;
}

function showRemarks(cautions = [], errors = new Map()) {
  for (const input of inputs()) {
    const { key } = input.dataset;
    const caution = cautions.find((own) => own.key === key);
    byId(`${input.id}-remark`).textContent =
      errors.get(key) ?? (key === "records" ? "" : (caution?.text ?? ""));
    if (errors.has(key)) input.setAttribute("aria-invalid", "true");
    else input.removeAttribute("aria-invalid");
  }
}

function say(text, kind) {
  Object.assign(byId("message"), { textContent: text, className: kind });
}

// Never let a result pass for that of other values than the form has.
function markIfStale() {
  const essence = ({ texts, asMissing }) => JSON.stringify([texts, asMissing]);
  const isStale = Boolean(state.result) && essence(state.result.typed) !== essence(typedNow());
  byId("result").classList.toggle("stale", isStale);
  if (!state.result) say("Fill in the form and press Calculate. The risks appear here.", "note");
  else
    say(
      isStale ? "A value has changed. Press Calculate to see the new risks beside these." : "",
      "box plain",
    );
}

function showResult() {
  const { result, earlier, cause } = state;
  byId("result").hidden = !result;
  byId("result").replaceChildren(result ? drawResult(result, earlier, cause, showCause) : "");
  markIfStale();
}

function showCause(cause) {
  state.cause = cause;
  showResult();
  document.querySelector("[aria-pressed=true]").focus();
  remember("replaceState");
}

function remember(how, typed = typedNow()) {
  try {
    history[how]({ ...state, typed, fingerprint: MODEL.fingerprint }, "");
  } catch {
    // A browser may limit how often this is done, or forbid it for a file. The page still works.
  }
}

// Start a new entry of the history. The present one keeps the values of its own result.
function moveOn(next) {
  if (state.result) remember("replaceState", state.result.typed);
  const how = state.result ? "pushState" : "replaceState";
  state = next;
  remember(how);
  showResult();
}

function restore() {
  lastRequest++;
  const { typed = {}, fingerprint, result, earlier, cause } = history.state ?? {};
  // The values outlive a change of model, but its results do not.
  state =
    fingerprint === MODEL.fingerprint
      ? { result, earlier, cause }
      : { result: null, earlier: null, cause: 0 };
  fillForm(typed);
  showRemarks(state.result?.cautions);
  showResult();
}

function edited() {
  if (!byId("result").hidden) markIfStale();
  remember("replaceState");
}

function refuse(text) {
  byId("result").hidden = true;
  say(text, "box error");
}

async function submit(event) {
  event.preventDefault();
  // A value that was typed but not yet added must not be lost without a word.
  if (byId("new-value")?.querySelector("input").value.trim()) {
    byId("add-record").click();
    if (byId("new-value").querySelector("input").value)
      return refuse("Give the new record its time.");
  }
  const request = ++lastRequest;
  const reading = new Reading(typedNow());
  showRemarks(reading.cautions, reading.errors);
  if (reading.errors.size) {
    refuse("No risks are shown until the marked fields are corrected.");
    return form.querySelector("[aria-invalid]").focus();
  }
  say("Calculating…", "note");
  try {
    const result = resultOf(reading, await calculate(reading.request));
    if (request !== lastRequest) return;
    const hasChanged = state.result && changes(state.result, result).length > 0;
    moveOn({ ...state, result, earlier: hasChanged ? state.result : state.earlier });
    byId("result").focus({ preventScroll: true });
  } catch (error) {
    refuse(
      error instanceof Wrong
        ? error.message
        : "This is a fault in the calculator. No risk can be given.",
    );
    if (!(error instanceof Wrong)) throw error;
  }
  const { top } = byId("output").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("output").scrollIntoView();
}

function newPerson() {
  lastRequest++;
  remember("replaceState");
  state = { result: null, earlier: null, cause: state.cause };
  form.reset();
  fillForm({});
  showRemarks();
  remember("pushState");
  showResult();
  inputs()[0].focus();
}

// Lay the page out as for print, and shrink it as far as one sheet of A4 or Letter needs.
function fitToOneSheet() {
  const { style } = document.documentElement;
  byId("sheet").media = "all";
  style.width = SHEET.width;
  for (let zoom = 1; zoom > SHEET.leastZoom; zoom -= 0.05) {
    style.setProperty("--to-fit", zoom);
    if (document.documentElement.offsetHeight <= SHEET.pixelsHigh) break;
  }
  style.width = "";
  byId("sheet").media = "print";
}

buildForm();
restore();
form.addEventListener("input", edited);
form.addEventListener("submit", submit);
byId("clear").addEventListener("click", newPerson);
addEventListener("popstate", restore);
addEventListener("beforeprint", fitToOneSheet);
