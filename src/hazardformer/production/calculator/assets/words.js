// The model's description, and how numbers and times are written.
"use strict";

const MODEL = JSON.parse(document.getElementById("model").textContent);
const TIME = MODEL.time;
const NEARLY = 1e-9; // relative: a smaller difference between two times is rounding
const SMALLEST_SHOWN = 0.001; // risks have one decimal of a percent
const FEWEST_YEARS = 3; // shorter horizons are told in years only if those are whole

const isWhole = (number) => Math.abs(number - Math.round(number)) < 1e-5 * number;

// The unit in which horizons are typed and drawn, and its size in the model's unit.
const usualYears = TIME.horizons.map((time) => time / TIME.units.years);
const inYears = usualYears.every(isWhole) || usualYears.at(-1) >= FEWEST_YEARS;
const HORIZON_UNIT = inYears ? "years" : TIME.unit;
const HORIZON_SIZE = inYears ? TIME.units.years : 1;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Write a number as it can be typed back.
function written(number, digits = 10) {
  const style = { maximumSignificantDigits: digits, useGrouping: false };
  return (number + 0).toLocaleString("en", style).replace("-", "−");
}

// Write a risk, which is never shown as impossible or as certain.
function percent(risk) {
  if (risk < SMALLEST_SHOWN) return "<0.1%";
  if (risk > 1 - SMALLEST_SHOWN) return ">99.9%";
  return `${(100 * risk).toFixed(1)}%`;
}

// Write a time in a unit. By default that is the model's, or years if they are whole.
function duration(time, unit = isWhole(time / TIME.units.years) ? "years" : TIME.unit) {
  if (!unit) return written(time, 6);
  const number = written(time / (TIME.units[unit] ?? 1), 6);
  return `${number} ${number === "1" ? unit.replace(/s$/, "") : unit}`;
}

// Write a limit of time with three digits, rounded so that it lies within the limit.
function limitOfTime(time, rounding = Math.floor, unit = HORIZON_UNIT) {
  const size = TIME.units[unit] ?? 1;
  const step = time > 0 ? size * 10 ** (Math.floor(Math.log10(time / size)) - 2) : 1;
  return duration(rounding(+(time / step).toFixed(6)) * step, unit);
}

// Write the horizons that get a risk.
function offeredHorizons() {
  if (!TIME.shortest) return `up to ${limitOfTime(TIME.longest)}`;
  const presets = TIME.horizons.filter((time) => time <= TIME.shortest).map((own) => duration(own));
  const run = `from ${limitOfTime(TIME.shortest, Math.ceil)} to ${limitOfTime(TIME.longest)}`;
  return [...presets, ...(TIME.shortest < TIME.longest ? [run] : [])].join(" or ");
}

const withUnit = (text, field) => (field.unit ? `${text} ${field.unit}` : text);
const rangeOf = (field) => field.studied.map((end) => written(end)).join(" to ");

// Join a few items, and count the rest.
function listed(items, most, separator = ", ") {
  const rest = items.length > most ? ` and ${items.length - most} more` : "";
  return items.slice(0, most).join(separator) + rest;
}

// Make an element. Text always enters as text, and never as markup.
function element(tag, attributes = {}, ...children) {
  const isDrawing = ["svg", "line", "text", "polyline", "polygon"].includes(tag);
  const made = isDrawing
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}
