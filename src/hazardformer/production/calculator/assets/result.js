// Drawing a result: a `Reading` with the answer of `calculate`. It may have an `earlier` one.

const MOST_BARS = 7;
const MOST_CAUTIONS = 5;
const MOST_LISTED = 12; // unknown or changed values
const MOST_PRINTED_HISTORY = 12;

// Keep what is needed to draw a result again, as plain data that the browser's history can hold.
function resultOf(reading, answer) {
  const { typed, values, unknown, cautions, horizons, landmark, entry } = reading;
  const history = (reading.historyLines ?? []).sort(([a], [b]) => b - a).map(([, line]) => line);
  // Only what was entered can be a reason for a risk.
  const reasons = answer.shares
    .filter(([name]) => reading.entered.has(name))
    .map(([name, shares]) => ({ ...reading.entered.get(name), shares }));
  const { curves, typical } = answer;
  return {
    typed,
    values,
    unknown,
    cautions,
    horizons,
    landmark,
    entry,
    history,
    reasons,
    curves,
    typical,
    times: reading.request.times,
  };
}

// Return a cause's risk by a time, and then any limits. Return nothing if that time was not asked for.
function riskAt(result, cause, time) {
  const point = result?.times.indexOf(time) ?? -1;
  return point < 0 ? [] : result.curves.map((curve) => curve[cause.number][point]);
}

const within = ({ label }) => `within ${label}${TIME.unit ? "" : " units of time"}`;

function heading({ landmark, entry }) {
  const at = TIME.unit ? "at" : "at time";
  if (landmark) return `Risks, for someone event-free ${at} ${duration(landmark)} after entry`;
  return ENTRY ? `Risks, from entry ${at} ${limitOfTime(entry, Math.round)}` : "Risks";
}

function drawResult(result, earlier, shownCause, showCause) {
  const cause = MODEL.causes[shownCause];
  const print = element("button", { type: "button" }, "Print");
  print.onclick = () => window.print();
  const buttons = MODEL.causes.map(({ name }, place) => {
    const button = element(
      "button",
      { type: "button", "aria-pressed": place === shownCause },
      capitalised(name),
    );
    button.onclick = () => showCause(place);
    return button;
  });
  const hasLimits = result.curves.length > 1;
  return element(
    "div",
    {},
    printedValues(result),
    element("div", { class: "heading" }, element("h2", {}, heading(result)), print),
    remarks(result, earlier),
    element("div", { class: "wide" }, riskTable(result, earlier)),
    element(
      "p",
      { class: "note" },
      hasLimits
        ? "Each risk has its 95% interval: the range in which the true risk probably lies."
        : "The risks are estimates. This calculator gives no interval for them.",
    ),
    buttons.length > 1 &&
      element(
        "div",
        { class: "causes", role: "group", "aria-label": "The event to explain" },
        buttons,
      ),
    causeInWords(result, cause),
    element("div", { class: "cause" }, chart(result, earlier, cause), reasonTable(result, cause)),
    reasonNotes(result),
  );
}

function printedValues({ values, history }) {
  const items = values.map(([label, words]) =>
    element("li", {}, `${label}: `, element("b", {}, words)),
  );
  const now = new Date().toLocaleDateString("en-GB", { dateStyle: "long" });
  return element(
    "div",
    { id: "values", class: "in-print" },
    element("h2", {}, `The person, on ${now}`),
    element("ul", {}, items),
    history.length > 0 &&
      element(
        "p",
        { class: "note" },
        `History, latest first. ${listed(history, MOST_PRINTED_HISTORY, ". ")}.`,
      ),
  );
}

function remarks(result, earlier) {
  const box = (kind, lead, text) =>
    element("p", { class: `box ${kind}` }, element("b", {}, lead), " ", text);
  const boxes = result.cautions
    .slice(0, MOST_CAUTIONS)
    .map(({ subject, text }) => box("", `${subject}.`, text));
  const further = result.cautions.length - MOST_CAUTIONS;
  if (further > 0)
    boxes.push(
      box("", `${further} more unusual ${further > 1 ? "values" : "value"}.`, "Check the form."),
    );
  if (result.unknown.length) {
    const treatment = result.typed.asMissing
      ? "Each is treated as a missing value. If nobody in the study lacked it, the typical value is used."
      : `The risks are averaged over the values in the study${result.curves.length > 1 ? ", and the intervals allow for that" : ""}. Enter what you can, to get this person's own risks.`;
    boxes.push(box("", `Unknown: ${listed(result.unknown, MOST_LISTED, "; ")}.`, treatment));
  }
  if (earlier)
    boxes.push(box("plain", "Changed:", `${listed(changes(earlier, result), MOST_LISTED, "; ")}.`));
  return boxes;
}

// List how the values of a result differ from those of an earlier one.
function changes(earlier, result) {
  const before = new Map(earlier.values);
  const found = result.values
    .filter(([label, words]) => before.get(label) !== words)
    .map(([label, words]) => `${label} from ${before.get(label) ?? "unknown"} to ${words}`);
  if (String(earlier.history) !== String(result.history)) found.push("the history");
  if (earlier.typed.asMissing !== result.typed.asMissing)
    found.push("how empty fields are treated");
  return found;
}

function riskTable(result, earlier) {
  const row = (name, cell) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, name),
      result.horizons.map(({ time }) => element("td", {}, cell(time))),
    );
  const was = (risk) => risk >= 0 && element("small", { class: "earlier" }, `was ${percent(risk)}`);
  const eventFree = (own, time) =>
    Math.max(1 - sum(MODEL.causes.map((cause) => riskAt(own, cause, time)[0])), 0);
  const causeRow = (cause) =>
    row(capitalised(cause.name), (time) => {
      const [risk, ...limits] = riskAt(result, cause, time);
      return [
        element("b", {}, percent(risk)),
        limits.length > 0 &&
          element("small", { class: "limits" }, limits.map(percent).join(" to ")),
        was(riskAt(earlier, cause, time)[0]),
      ];
    });
  return element(
    "table",
    { id: "risks" },
    element(
      "thead",
      {},
      element(
        "tr",
        {},
        element("th", { scope: "col" }, TIME.unit ? "Within" : "Within a time of"),
        result.horizons.map(({ label }) => element("th", { scope: "col" }, label)),
      ),
    ),
    element("tbody", {}, MODEL.causes.map(causeRow)),
    element(
      "tfoot",
      {},
      row(MODEL.causes.length > 1 ? "None of these" : "No event", (time) => [
        percent(eventFree(result, time)),
        was(eventFree(earlier, time)),
      ]),
    ),
  );
}

function causeInWords(result, cause) {
  const horizon = result.horizons.at(-1);
  const [risk] = riskAt(result, cause, horizon.time);
  const among = risk >= 0.02 ? 100 : 1000;
  const count = Math.round(risk * among);
  return [
    element("h3", {}, `${capitalised(cause.name)}: ${percent(risk)} ${within(horizon)}`),
    count > 0 &&
      count < among &&
      element(
        "p",
        {},
        `That is about ${count} in ${among.toLocaleString("en")} people with these values.`,
      ),
  ];
}

// Return the smallest of 1, 2 or 5 times a power of ten that is at least `size`.
function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= size * (1 - NEARLY));
}

const multiples = (step, count) => Array.from({ length: count + 1 }, (_, number) => number * step);

// The drawing is a square of 100, which is stretched. The labels lie outside it, to keep their shape.
function chart(result, earlier, cause) {
  const last = result.times.at(-1);
  if (TIME.shortest > last / 2) return null; // too little of the curve may be drawn
  const line = (own, curve = 0) =>
    [
      [0, 0],
      ...own.times.map((time, point) => [time, own.curves[curve][cause.number][point]]),
    ].filter(([time]) => TIME.shortest <= time && time <= last);
  const [risks, lower, upper] = result.curves.map((_, curve) => line(result, curve));
  const before = earlier && line(earlier);
  const highest = Math.max(
    SMALLEST_SHOWN,
    ...[risks, upper, before].map((own) => own?.at(-1)?.[1] ?? 0),
  );
  const riskStep = roundStep(highest / 5);
  const riskTicks = multiples(riskStep, Math.ceil(highest / riskStep - NEARLY));
  const [unit, size] =
    last >= HORIZON_SIZE
      ? [HORIZON_UNIT, HORIZON_SIZE]
      : [result.horizons.at(-1).unit ?? TIME.unit, TIME.units[result.horizons.at(-1).unit] ?? 1];
  const timeStep = roundStep(last / size / 6);
  const x = (time) => (100 * time) / last;
  const y = (risk) => 100 - (100 * risk) / riskTicks.at(-1);
  const corners = (own) =>
    TIME.stepwise
      ? own.flatMap(([time, risk], point) => [
          [time, own[point - 1]?.[1] ?? risk],
          [time, risk],
        ])
      : own;
  const points = (own) =>
    own.map(([time, risk]) => `${x(time).toFixed(2)},${y(risk).toFixed(2)}`).join(" ");

  const drawing = element(
    "svg",
    { role: "img", "aria-label": `The risk rises to ${percent(risks.at(-1)[1])}` },
    riskTicks.map((risk) => [
      element("line", { x2: "100%", y1: `${y(risk)}%`, y2: `${y(risk)}%` }),
      element(
        "text",
        { x: -6, y: `${y(risk)}%`, dy: 4, "text-anchor": "end" },
        `${written(100 * risk, 6)}%`,
      ),
    ]),
    // The margin keeps the tick "5" on an axis that ends at 1,825 days.
    multiples(timeStep, Math.floor((1.005 * last) / size / timeStep)).map((time) =>
      element(
        "text",
        { x: `${x(time * size)}%`, y: "100%", dy: 18, "text-anchor": "middle" },
        written(time, 6),
      ),
    ),
    element(
      "text",
      { x: "50%", y: "100%", dy: 37, "text-anchor": "middle" },
      capitalised(unit || "time"),
    ),
    element(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      upper &&
        element("polygon", { points: points([...corners(lower), ...corners(upper).reverse()]) }),
      before && element("polyline", { class: "earlier", points: points(corners(before)) }),
      element("polyline", { points: points(corners(risks)) }),
    ),
  );
  const caption = `The risk over time${upper ? ", with its 95% interval" : ""}.${before ? " The dashed line is the earlier risk." : ""}`;
  return element(
    "figure",
    {},
    element("figcaption", {}, caption),
    element("div", { class: "chart" }, drawing),
  );
}

function reasonTable(result, cause) {
  const all = result.reasons.map((reason) => ({ ...reason, share: reason.shares[cause.number] }));
  all.sort((a, b) => Math.abs(b.share) - Math.abs(a.share));
  const others = {
    label: "The other entered values",
    share: sum(all.slice(MOST_BARS).map(({ share }) => share)),
  };
  const bars = [...all.slice(0, MOST_BARS), others].filter(
    ({ share }) => Math.abs(share) >= SMALLEST_SHOWN / 2,
  );
  const longest = Math.max(...bars.map(({ share }) => Math.abs(share)));
  const row = ({ label, words, typical, share }) =>
    element(
      "tr",
      {},
      element(
        "th",
        { scope: "row" },
        label,
        words && element("small", {}, element("b", {}, words), ` (typical: ${typical})`),
      ),
      element(
        "td",
        { class: "bar" },
        element("div", {
          class: share < 0 ? "lower" : "",
          style: `width: ${(50 * Math.abs(share)) / longest}%`,
        }),
      ),
      element("td", {}, `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`),
    );
  const effect = bars.length
    ? "What raises (+) or lowers (−) it here, in percentage points:"
    : "The entered values do not change it.";
  return element(
    "table",
    { id: "reasons" },
    element(
      "caption",
      {},
      `A typical person's risk is ${percent(result.typical[cause.number])}. ${effect}`,
    ),
    bars.map(row),
  );
}

function reasonNotes(result) {
  const fields = [...MODEL.covariates, ...(HISTORY?.measurements ?? [])];
  const typical = fields.map(
    (field) =>
      `${field.label}: ${field.choices.length ? field.typical : withUnit(field.typical, field)}`,
  );
  const sentences = [
    (result.unknown.length || HISTORY?.as_records) &&
      "Only entered values are listed, so the bars need not add up to the risk.",
    "These are associations, and do not tell what a treatment would change.",
    MODEL.causes.length > 1 &&
      "A value can lower the risk of one event by making another come first.",
  ];
  return [
    element("p", { class: "note" }, sentences.filter(Boolean).join(" ")),
    element(
      "details",
      { class: "note" },
      element("summary", {}, "Who is the typical person?"),
      element(
        "p",
        {},
        "Someone with the study's middle or most common value of everything",
        ENTRY && ", who enters at the same time as this person",
        HISTORY && ", with one visit at the start of the prediction",
        HISTORY?.events.length > 0 && " and no other record",
        `. ${typical.join("; ")}.`,
      ),
    ),
  ];
}
