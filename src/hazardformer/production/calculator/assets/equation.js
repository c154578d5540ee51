// The exported page's `calculate`, from the tables of the published equation.
// `explanation/equation.py` defines the terms, and `disclosure/shared_calculator.py` the rest.

const EQUATION = MODEL.equation;
const CAUSES = EQUATION.hazards.map((_, cause) => cause);
const HIGHEST_SCORE = 100; // so that nothing overflows
const PATH_POINTS = 32; // for integrated gradients
const NUDGE = 1e-5; // of a score, for a numerical derivative

function termValue(term, value) {
  if (term.form === "missing" || value === null)
    return Number(term.form === "missing" && value === null);
  const held = Math.min(Math.max(value, term.lowest), term.highest);
  const ratio = (held - term.origin) / (term.centre - term.origin);
  switch (term.form) {
    case "linear":
      return held - term.centre;
    case "power":
      return Math.expm1(term.power * Math.log(ratio)) / term.power;
    case "log":
      return Math.log(ratio);
    case "below":
      return Number(value < term.cut);
    case "above":
      return Number(value > term.cut);
    case "level":
      return Number(value === term.level);
    default:
      throw new Error(`The equation has an unknown form: ${term.form}`);
  }
}

// Return what a covariate's value adds to each cause's score.
function scoresOf({ terms }, value) {
  return CAUSES.map((cause) =>
    sum(terms.map((term) => term.coefficients[cause] * termValue(term, value))),
  );
}

const added = (parts) => CAUSES.map((cause) => sum(parts.map((part) => part[cause])));

// Return each cause's baseline cumulative hazard at a time.
function baselineAt(time) {
  const { times, hazards } = EQUATION;
  const row = times.findLastIndex((own) => own <= time + NEARLY * Math.abs(time));
  if (row < 0) return CAUSES.map(() => 0);
  const isFlat = TIME.stepwise || row === times.length - 1;
  const share = isFlat ? 0 : (time - times[row]) / (times[row + 1] - times[row]);
  return hazards.map((own) => own[row] + share * ((own[row + 1] ?? 0) - own[row]));
}

// The baseline where each of the model's steps begins, and at the end of the last.
const EDGES = [CAUSES.map(() => 0), ...EQUATION.step_ends.map(baselineAt)];

// Return a time's step, and the share of each cause's events in that step that fall before it.
function position(time) {
  const found = EQUATION.step_ends.findIndex((end) => end >= time - NEARLY * Math.abs(time));
  const step = found < 0 ? EDGES.length - 2 : found;
  const [from, to] = EDGES.slice(step, step + 2);
  return {
    step,
    shares: baselineAt(time).map(
      (own, cause) => (own - from[cause]) / (to[cause] - from[cause]) || 0,
    ),
  };
}

// Return the risks (times, causes) by some positions, for someone who is event-free at `start`.
function risksOf(scores, start, positions) {
  const ratios = scores.map((score) => Math.exp(Math.min(score, HIGHEST_SCORE)));
  const before = [CAUSES.map(() => 0)]; // the risks as each step begins
  for (let step = start.step; step <= positions.at(-1).step; step++) {
    const risks = before.at(-1);
    const eventFree = Math.max(1 - sum(risks), 0);
    const hazards = ratios.map(
      (ratio, cause) => ratio * (EDGES[step + 1][cause] - EDGES[step][cause]),
    );
    // Fine and Gray's risks rise apart, until they add up to 1. Cox's causes share out the events.
    const rises = EQUATION.subdistribution
      ? hazards.map((own, cause) => (1 - risks[cause]) * -Math.expm1(-own))
      : hazards;
    const total = sum(rises);
    const anyEvent = EQUATION.subdistribution
      ? Math.min(total, eventFree)
      : eventFree * -Math.expm1(-total);
    before.push(risks.map((risk, cause) => risk + (total && (anyEvent * rises[cause]) / total)));
  }
  const at = ({ step, shares }) => {
    const [from, to] = before.slice(step - start.step);
    return CAUSES.map((cause) => from[cause] + shares[cause] * (to[cause] - from[cause]));
  };
  const passed = at(start);
  const eventFree = Math.max(1 - sum(passed), Number.EPSILON);
  return positions.map((own) =>
    at(own).map((risk, cause) => Math.min((risk - passed[cause]) / eventFree, 1)),
  );
}

// Return how far a unit of each cause's score moves each risk, on average on the way from 0.
function meanGradients(scores, riskOf) {
  const gradients = CAUSES.map(() => CAUSES.map(() => 0));
  for (let point = 0; point < PATH_POINTS; point++) {
    const onTheWay = scores.map((score) => (score * (point + 0.5)) / PATH_POINTS);
    const risks = riskOf(onTheWay);
    for (const moved of CAUSES) {
      const nudged = riskOf(onTheWay.map((score, cause) => score + (cause === moved ? NUDGE : 0)));
      for (const cause of CAUSES)
        gradients[cause][moved] += (nudged[cause] - risks[cause]) / NUDGE / PATH_POINTS;
    }
  }
  return gradients;
}

async function calculate({ person, times, as_missing: asMissing }) {
  const [entered, origin = 0] = ENTRY?.fields.map(({ name }) => person[name]) ?? [];
  const entry = ENTRY ? Math.max(entered - origin, ENTRY.start) : 0;
  const start = ENTRY ? position(entry) : { step: 0, shares: CAUSES.map(() => 0) };
  const positions = times.map((time) => position(entry + time));
  const given = EQUATION.covariates.filter(({ name }) => person[name] !== null);
  const empty = EQUATION.covariates.filter(({ name }) => person[name] === null);
  const parts = given.map((covariate) => scoresOf(covariate, person[covariate.name]));
  const known = added(parts);

  const draws = asMissing || !empty.length ? [0] : empty[0].likely.map((_, draw) => draw);
  const drawn = draws.map((draw) => {
    const unknown = empty.map((covariate) =>
      scoresOf(covariate, asMissing ? null : covariate.likely[draw]),
    );
    return risksOf(added([known, ...unknown]), start, positions);
  });
  const curve = CAUSES.map((cause) =>
    times.map((_, time) => sum(drawn.map((risks) => risks[time][cause])) / draws.length),
  );

  const lastRisk = (scores) => risksOf(scores, start, positions.slice(-1))[0];
  const gradients = meanGradients(known, lastRisk);
  const shares = given.map(({ name }, place) => [
    name,
    gradients.map((own) => sum(own.map((slope, cause) => slope * parts[place][cause]))),
  ]);
  return { curves: [curve], typical: lastRisk(CAUSES.map(() => 0)), shares };
}
