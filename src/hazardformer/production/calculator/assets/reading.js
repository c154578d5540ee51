// Reading and checking what was typed. `typed` holds each input's text by its key.

const { entry: ENTRY, history: HISTORY } = MODEL;
const DAY = 86400000; // milliseconds
const MOST_HORIZONS = 8;
const CURVE_POINTS = 100;
const SHORT_HISTORY = 0.1; // of the study's: times this small are probably in a larger unit
const NO_VALUE = /^(unknown|na|n\/a|nan|null|\.)$/i; // as pasted from other programs
const SAME_HORIZON = 1e-5; // relative: horizons are written with six digits
const FEW_EVENTS = "At other times, the study had too few events to publish exact risks.";
const AS_A_DATE = "a date such as 2020-01-31";

class Wrong extends Error {}

const outside = (value, [low, high]) => value < (low ?? -Infinity) || value > (high ?? Infinity);
const nameKey = (name) => name.toLowerCase().replaceAll("_", " ").trim().replace(/\s+/g, " ");

// Return the numbers that a text may stand for. "1,5" has one, and "1,500" has two.
function meanings(text) {
  const plain = text.replace("−", "-").replace(/(\d)\s(?=\d{3}\b)/g, "$1");
  const numbers = [];
  if (/^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(plain)) numbers.push(+plain.replaceAll(",", ""));
  if (/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(plain))
    numbers.push(+plain.replace(",", "."));
  return numbers.filter((number) => Math.abs(number) < 1e15);
}

// Return a field's value, or null if it is empty.
function readValue(field, text) {
  if (text === "") return null;
  if (field.choices.length) {
    const isTyped = (own) => nameKey(String(own)) === nameKey(text);
    const choice =
      field.choices.find(([value]) => String(value) === text) ??
      field.choices.find((own) => own.some(isTyped));
    if (!choice)
      throw new Wrong(
        `Use one of: ${listed(
          field.choices.map(([, words]) => words),
          10,
        )}.`,
      );
    if (choice[0] === null)
      throw new Wrong(
        "Too few people in the study had another value, so this page gives no risk for it.",
      );
    return choice[0];
  }
  const numbers = meanings(
    field.unit && text.endsWith(field.unit) ? text.slice(0, -field.unit.length).trim() : text,
  );
  const isMeant = (code) =>
    String(code) === text || meanings(String(code)).some((own) => numbers.includes(own));
  if (NO_VALUE.test(text) || field.missing_codes.some(isMeant)) return null;
  if (!numbers.length) throw new Wrong("Give a number, or leave it empty.");
  const possible = numbers.filter((number) => !outside(number, field.possible));
  if (possible.length > 1)
    throw new Wrong(`Write either ${possible.map((own) => written(own)).join(" or ")}.`);
  if (!possible.length) {
    throw new Wrong(
      `This is impossible, or too far from the study's ${withUnit(rangeOf(field), field)}. Check the value and its unit.`,
    );
  }
  return possible[0];
}

// Say what is unusual in a value, if anything is.
function cautionFor(field, value) {
  if (value === null || field.choices.length) return "";
  if (outside(value, field.studied)) {
    return `This is outside the study's range of ${withUnit(rangeOf(field), field)}. The risks may be very wrong.`;
  }
  if (!outside(value, field.usual)) return "";
  const unit = field.unit ? `in ${field.unit}` : "in the study's unit";
  return `This is unusually ${value > field.usual[1] ? "high" : "low"}: a typical value is ${field.typical}. Check that it is ${unit}.`;
}

const shownValue = (field, value) =>
  field.choices.find(([own]) => own === value)?.[1] ?? withUnit(written(value), field);

// With an origin, the fields of entry are dates, unless they are covariates too.
const takesADate = (field) => ENTRY.fields.length > 1 && !field.typical;

// Write the times that the study spans. An entry that is typed as a number has the model's unit.
function entrySpan() {
  const unit = ENTRY.fields.length > 1 ? HORIZON_UNIT : TIME.unit;
  const [start] = limitOfTime(ENTRY.start, Math.ceil, unit).split(" ");
  return `${start} to ${limitOfTime(ENTRY.end, Math.floor, unit)}`;
}

// Return the days since 1970 of a date, or null if the text is none.
function readDate(text) {
  const [, date, clock = "00:00"] =
    text.match(/^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?))?$/) ?? [];
  const time = Date.parse(`${date}T${clock}Z`);
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(date) ? time / DAY : null;
}

// Read a time such as "90" or "3 months". Return it in the model's unit, with the unit as typed.
function readDuration(text, usualUnit = TIME.unit) {
  const [, number, word] = text
    .toLowerCase()
    .replace(/^time /, "")
    .match(/^(.*?)\s*(\p{L}*)$/su);
  const names = [TIME.unit, ...Object.keys(TIME.units)];
  const unit = word ? names.find((name) => name.toLowerCase().startsWith(word)) : usualUnit;
  const [time] = meanings(number);
  if (unit === undefined || time === undefined) return null;
  return { time: time * (TIME.units[unit] ?? 1), unit };
}

// Cut "1, 5, 10", "1,5,10" or "6 months; 2,5 years" into times. "2,5" is a decimal, but not "5,10".
function splitTimes(text) {
  const pieces = text
    .replaceAll(/time /gi, "")
    .split(/\s*;\s*|,\s+|(?<=\p{L}),|\s+and\s+|\s+(?=[\d.−-])/u);
  const isOneNumber = (piece) => /^(\d+,\d|0,\d+|\d{1,3}(,\d{3})+(\.\d+)?)(?![\d,.])/.test(piece);
  return pieces.flatMap((piece) => (isOneNumber(piece) ? piece : piece.split(","))).filter(Boolean);
}

// Cut a line of records at tabs, or else semicolons, or else commas. Quotes keep a cell together.
function splitCells(line) {
  const mark = [..."\t;"].find((own) => line.includes(own)) ?? ",";
  const cells = line.split(new RegExp(`${mark}(?=(?:[^"]*"[^"]*")*[^"]*$)`));
  const [time, code = "", ...rest] = cells.map((cell) =>
    cell
      .trim()
      .replace(/^"(.*)"$/, "$1")
      .replaceAll('""', '"'),
  );
  return [time, code, rest.filter(Boolean).join(mark)];
}

// What the form says: the `request` for `calculate`, the words for it, and any errors and cautions.
class Reading {
  constructor(typed) {
    this.typed = typed;
    this.errors = new Map();
    this.cautions = []; // each with the key of its input, a subject and a text
    this.values = []; // each as [label, words]
    this.unknown = [];
    this.entered = new Map(); // the label, the words and the typical value of each entered name
    this.person = Object.create(null);
    this.entry = 0;
    this.landmark = null;
    if (ENTRY) this.readEntry();
    for (const field of MODEL.covariates) this.readCovariate(field);
    if (HISTORY) this.readHistory();
    this.check("horizons", () => this.readHorizons());
  }

  get request() {
    const last = this.horizons.at(-1).time;
    const curve = Array.from(
      { length: CURVE_POINTS - 1 },
      (_, point) => (last * (point + 1)) / CURVE_POINTS,
    ).filter((time) => time >= TIME.shortest);
    const times = [...new Set([...curve, ...this.horizons.map(({ time }) => time)])].sort(
      (a, b) => a - b,
    );
    return {
      person: this.person,
      times,
      landmark: this.landmark,
      as_missing: this.typed.asMissing,
    };
  }

  text(key) {
    return (this.typed.texts[key] ?? "").trim();
  }

  // Run a step. If it finds its input wrong, note the first such error.
  check(key, step, place = "") {
    try {
      return step();
    } catch (error) {
      if (!(error instanceof Wrong)) throw error;
      if (!this.errors.has(key)) this.errors.set(key, place + error.message);
      return null;
    }
  }

  caution(key, subject, text) {
    if (text) this.cautions.push({ key, subject, text });
  }

  // Read a value of one of the model's columns, and note what is unusual in it.
  value(key, field, text = this.text(key), place = "") {
    const value = this.check(key, () => readValue(field, text), place);
    if (value === null) return null;
    const words = shownValue(field, value);
    this.caution(key, `${place}${field.label} ${words}`, cautionFor(field, value));
    this.entered.set(field.name, { label: field.label });
    return value;
  }

  readCovariate(field) {
    const key = `x:${field.name}`;
    const value = (this.person[field.name] = this.value(key, field));
    const words = value === null ? "unknown" : shownValue(field, value);
    this.values.push([field.label, words]);
    if (value !== null)
      this.entered.set(field.name, { label: field.label, words, typical: field.typical });
    else this.unknown.push(field.label);
    if (
      value === null &&
      this.typed.asMissing &&
      MODEL.equation?.rarely_missing.includes(field.name)
    ) {
      this.errors.set(
        key,
        "Too few people in the study lacked this value, so it cannot be treated as missing.",
      );
    }
  }

  // With delayed entry: the entry is one number, or else the time from an origin such as birth.
  readEntry() {
    const [field, origin] = ENTRY.fields;
    const key = `x:${field.name}`;
    const moment = (own) =>
      this.check(`x:${own.name}`, () => {
        const text = this.text(`x:${own.name}`);
        const days = takesADate(own) ? readDate(text) : null;
        const number = days === null ? meanings(text)[0] : days * (TIME.units.days ?? 1);
        if (number === undefined)
          throw new Wrong(
            `Give ${takesADate(own) ? AS_A_DATE : "a number"}. The risks count from the entry.`,
          );
        const words = days === null ? withUnit(written(number), own) : text;
        this.values.push([own.label, words]);
        if (own.typical)
          this.entered.set(own.name, { label: own.label, words, typical: own.typical });
        return { number, isDate: days !== null };
      });
    const [entry, start = { number: 0, isDate: false }] = ENTRY.fields.map(moment);
    if (!entry || !start) return;
    this.entry = entry.number - start.number;
    this.person[field.name] = entry.isDate ? this.entry : entry.number;
    if (origin) this.person[origin.name] = entry.isDate ? 0 : start.number;

    const subject = origin
      ? `${limitOfTime(Math.abs(this.entry))} from ${origin.label}`
      : `${field.label} ${written(this.entry)}`;
    const span = entrySpan();
    const tooEarly = this.entry < Math.max(0, ENTRY.start - (ENTRY.end - ENTRY.start) / 2);
    if (entry.isDate !== start.isDate)
      this.errors.set(key, `Give this and ${origin.label} both as dates, or both as numbers.`);
    else if (ENTRY.is_narrowed && (this.entry < ENTRY.start || this.entry >= ENTRY.end)) {
      this.errors.set(
        key,
        `This page gives risks only from ${span}${origin ? ` after ${origin.label}` : ""}. ${FEW_EVENTS}`,
      );
    } else if (tooEarly || this.entry >= ENTRY.end) {
      this.errors.set(
        key,
        `This is impossible, or too far from the study, which followed people from ${span}${origin ? ` after ${origin.label}` : ""}.`,
      );
    } else if (this.entry < ENTRY.start) {
      this.caution(
        key,
        subject,
        `The study followed people from ${span}, so this counts as its earliest entry. The risks may be very wrong.`,
      );
    }
  }

  // Return the time since entry of a number, or of a date.
  time(text) {
    const days = HISTORY.entry_date ? readDate(text) : null;
    if (days !== null) {
      if (this.entryDate === null)
        throw new Wrong("To use a date here, also give the date of entry.");
      return (days - this.entryDate) * TIME.units.days;
    }
    const read = readDuration(text);
    if (!read)
      throw new Wrong(`Give the time since entry${HISTORY.entry_date ? `, or ${AS_A_DATE}` : ""}.`);
    this.hasBareTimes ||= !/\p{L}$/u.test(text);
    return read.time;
  }

  readHistory() {
    const dateText = this.text("entry-date");
    this.entryDate = readDate(dateText);
    if (dateText && this.entryDate === null) this.errors.set("entry-date", `Give ${AS_A_DATE}.`);
    if (dateText) this.values.push([HISTORY.entry_date.label, dateText]);
    this.landmark = this.check("landmark", () => this.readLandmark());
    this.hasBareTimes = false; // without a date or a unit
    this.historyTimes = [];
    this.historyLines = [];
    if (HISTORY.as_records) this.readRecords();
    else this.readVisits();

    const subject = HISTORY.as_records ? "Records" : "Visits";
    const key = HISTORY.as_records ? "records" : "time:0";
    const reach = this.historyTimes.reduce((most, time) => Math.max(most, Math.abs(time)), 0);
    const studied = HISTORY.landmarks[1] || -HISTORY.earliest;
    if (!this.historyTimes.length)
      this.caution(
        "",
        subject,
        "None is given, so the risks do not reflect this person's history.",
      );
    if (this.hasBareTimes && reach > 0 && reach < SHORT_HISTORY * studied) {
      const unit = TIME.unit ? `in ${TIME.unit}` : "in the study's unit";
      this.caution(
        key,
        subject,
        `All lie within ${duration(reach)} of entry, but those of the study span ${duration(studied)}. Check that the times are ${unit}.`,
      );
    }
    if (this.historyTimes.some((time) => time < HISTORY.earliest - NEARLY * studied)) {
      this.caution(
        key,
        subject,
        "One is earlier than any in the study. Check the times and their unit.",
      );
    }
  }

  readLandmark() {
    const [first, last] = HISTORY.landmarks;
    if (first === last) return first;
    const time = this.time(this.text("landmark"));
    if (outside(time, [first * (1 - NEARLY), last * (1 + NEARLY)])) {
      throw new Wrong(
        `The model predicts only from ${duration(first)} to ${duration(last)} after entry.`,
      );
    }
    this.values.push(["Predicted from", this.text("landmark")]);
    return Math.min(Math.max(time, first), last);
  }

  isLate(time) {
    return this.landmark !== null && time > this.landmark * (1 + NEARLY);
  }

  readVisits() {
    this.person.visits = [];
    for (const number of this.typed.visits) {
      const keyOf = (field) => `${number}:${field.name}`;
      const given = HISTORY.measurements
        .map((field) => [field, this.value(keyOf(field), field)])
        .filter(([, value]) => value !== null);
      if (!given.length) continue;
      const key = `time:${number}`;
      const time = this.check(key, () => this.time(this.text(key)));
      if (this.isLate(time))
        this.errors.set(
          key,
          `Give a time up to ${duration(this.landmark)}, from which the risks count.`,
        );
      this.person.visits.push({
        ...Object.fromEntries(given.map(([field, value]) => [field.name, value])),
        visit_time: time,
      });
      this.historyTimes.push(time);
      const words = given.map(([field, value]) => `${field.label} ${shownValue(field, value)}`);
      this.historyLines.push([time, `At ${duration(time)}: ${words.join(", ")}`]);
    }
    this.unknown.push(
      ...HISTORY.measurements
        .filter(({ name }) => !this.entered.has(name))
        .map(({ label }) => label),
    );
  }

  readRecords() {
    const fields = [...HISTORY.measurements, ...HISTORY.events];
    const byName = new Map([
      ...fields.map((own) => [nameKey(own.label), own]),
      ...fields.map((own) => [nameKey(own.name), own]),
    ]);
    const unknownCodes = new Set();
    let late = 0;
    this.person.records = [];
    (this.typed.texts.records ?? "").split("\n").forEach((line, index) => {
      const [timeText, code, valueText] = splitCells(line);
      if (!line.trim() || code.toLowerCase() === "code") return;
      const place = `Line ${index + 1}: `;
      const time = this.check(
        "records",
        () => {
          if (!code) throw new Wrong("Give a time, a code, and any value.");
          return this.time(timeText);
        },
        place,
      );
      const field = byName.get(nameKey(code));
      if (time === null) return;
      if (!field) return unknownCodes.add(code);
      if (this.isLate(time)) return late++;
      const isEvent = HISTORY.events.includes(field);
      const value = isEvent ? valueText || null : this.value("records", field, valueText, place);
      this.entered.set(field.name, { label: field.label });
      this.person.records.push({ time, code: field.name, value });
      this.historyTimes.push(time);
      const words = isEvent || value === null ? "" : ` ${shownValue(field, value)}`;
      this.historyLines.push([time, `At ${duration(time)}: ${field.label}${words}`]);
    });
    if (this.historyTimes.length)
      this.entered.set("any record", { label: "Number and timing of records" });
    if (unknownCodes.size)
      this.caution(
        "records",
        "Records",
        `The model does not use these codes: ${listed([...unknownCodes], 5)}.`,
      );
    if (late)
      this.caution(
        "records",
        "Records",
        `${late} after the start of the prediction ${late > 1 ? "are" : "is"} not used.`,
      );
  }

  readHorizons() {
    const pieces = splitTimes(this.text("horizons"));
    // In "6, 12 months", the unit holds for both.
    const unit = readDuration(pieces.at(-1) ?? "", HORIZON_UNIT)?.unit;
    const asked = pieces.length
      ? pieces.map((piece) => readDuration(piece, unit))
      : TIME.horizons.map((time) => ({ time }));
    if (asked.some((own) => !(own?.time > 0)) || pieces.length > MOST_HORIZONS) {
      throw new Wrong(`Give up to ${MOST_HORIZONS} times above 0, with commas between them.`);
    }
    const isPreset = (time) => TIME.horizons.some((own) => Math.abs(time / own - 1) < SAME_HORIZON);
    if (asked.some(({ time }) => time < TIME.shortest && !isPreset(time)))
      throw new Wrong(`This page gives risks only for these times: ${offeredHorizons()}. ${FEW_EVENTS}`);
    if (this.errors.size) return;
    const start = this.landmark ?? 0;
    const longest = Math.min(
      TIME.longest,
      (HISTORY?.until ?? Infinity) - start,
      (ENTRY?.end ?? Infinity) - this.entry - start,
    );
    const reached = asked.filter(({ time }) => time <= longest * (1 + NEARLY));
    const limit =
      longest > 0
        ? `The study supports risks for up to ${limitOfTime(longest)}${longest < TIME.longest ? " from this start" : ""}`
        : "The study followed nobody beyond this start";
    if (!reached.length) throw new Wrong(`${limit}. Give a shorter time.`);
    if (reached.length < asked.length)
      this.caution("horizons", "The period", `${limit}, so longer times are left out.`);
    if (TIME.tested && reached.some(({ time }) => time > TIME.tested * (1 + SAME_HORIZON)))
      this.caution(
        "horizons",
        "The period",
        `The model was tested only up to ${duration(TIME.tested)}. Later risks are less certain.`,
      );
    const distinct = new Map(
      reached.map(({ time, unit }) => [
        time,
        { time: Math.min(time, longest), unit, label: duration(time, unit) },
      ]),
    );
    this.horizons = [...distinct.values()].sort((a, b) => a.time - b.time);
  }
}
