// The explorer. Users' text enters the page only as text nodes, and never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const moments = data.moments;
const changes = data.changes.map(([time, when, vertex, kind, counts]) => ({ time, when, vertex, kind, counts }));
const numbers = new Map(data.ids.map((id, vertex) => [id, vertex]));
const state = { moment: data.now, vertex: moments[data.now].vertices[0] };
const MOST_MATCHES = 100;
const BACKERS = { in: "received from", out: "sent to" };

const label = (vertex) => data.labels[vertex] ?? data.ids[vertex];
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const searchable = data.ids.map((id, vertex) => [folded(id), folded(label(vertex))]);

function figure(value, digits = 3) {
  const whole = Math.abs(value) >= 10 ** (digits - 1);
  const options = whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  const extreme = value !== 0 && (Math.abs(value) >= 1e12 || Math.abs(value) < 1e-4);
  return extreme ? value.toExponential(digits - 1) : value.toLocaleString("en", options);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const nameOf = (vertex) => html("bdi", { class: "name", title: data.ids[vertex] }, label(vertex));
const note = (...children) => html("p", { class: "soft note" }, ...children);

// A link replaces the panel that it is in, so the panel takes the focus.
function link(change, content) {
  const click = () => {
    show(change);
    byId("vertex").focus({ preventScroll: true });
  };
  return html("button", { class: "link", click }, content);
}

// A vertex's place and score at one time, or null if it is not listed then.
function standing(moment, vertex) {
  const row = moment.vertices.indexOf(vertex);
  if (row < 0) return null;
  const place = moment.places[row];
  const shared = moment.places[row - 1] === place || moment.places[row + 1] === place;
  const error = moment.errors?.[row] ? ` ± ${figure(moment.errors[row], 2)}` : "";
  return { place: `${shared ? "=" : ""}${place}`, score: moment.scores[row], text: figure(moment.scores[row]) + error };
}

// The first kept time that is not before a time.
function momentAt(time) {
  const found = moments.findIndex((moment) => moment.time >= time);
  return found < 0 ? moments.length - 1 : found;
}

// Exact matches come first, and then those who are listed at this time.
function matches(query, moment) {
  const order = (vertex) => (searchable[vertex].includes(query) ? -1 : (moment.vertices.indexOf(vertex) + 1 || Infinity));
  const found = [...searchable.keys()].filter((vertex) => searchable[vertex].some((text) => text.includes(query)));
  return found.sort((a, b) => order(a) - order(b) || a - b).slice(0, MOST_MATCHES);
}

function showRanking() {
  const moment = moments[state.moment];
  const query = folded(byId("search").value.trim());
  const vertices = query ? matches(query, moment) : moment.vertices;
  const rows = vertices.map((vertex) => {
    const found = standing(moment, vertex);
    const row = html(
      "button",
      { class: "row", tabindex: -1, click: () => select(vertex) },
      html("span", { class: "soft" }, found?.place ?? "–"),
      nameOf(vertex),
      html("span", {}, found?.text ?? "not listed"),
    );
    return Object.assign(row, { vertex });
  });
  byId("ranking").replaceChildren(...rows);
  const nobody = query ? "Nobody on this page matches. It knows the leaders and those who changed." : "Nobody has a score.";
  byId("listed").textContent = !rows.length ? nobody : query ? `Matches: ${rows.length}.` : `The top ${rows.length}.`;
  markSelected();
}

// The list is one stop for Tab, and the arrow keys move inside it.
function markSelected() {
  const rows = [...byId("ranking").children];
  const stop = rows.find((row) => row.vertex === state.vertex) ?? rows[0];
  for (const row of rows) {
    row.setAttribute("aria-current", row.vertex === state.vertex);
    row.tabIndex = row === stop ? 0 : -1;
  }
}

function trajectory(vertex, own) {
  const scores = moments.map((moment) => standing(moment, vertex)?.score);
  const known = scores.filter((score) => score !== undefined);
  if (!known.length || moments.length < 2) return [];
  const [first, last] = [moments[0], moments.at(-1)];
  const [low, high] = [Math.min(0, ...known), Math.max(0, ...known)];
  const x = (time) => Math.max(0, Math.min(100, (100 * (time - first.time)) / (last.time - first.time)));
  const y = (score) => (100 * (high - score)) / (high - low || 1);
  const step = (score, i) => `${scores[i - 1] === undefined ? "M" : "L"}${x(moments[i].time)} ${y(score)}h0`;
  const path = scores.map((score, i) => (score === undefined ? "" : step(score, i))).join("");
  const brief = (score) => (Math.abs(score) >= 1e4 && Math.abs(score) < 1e15 ? score.toLocaleString("en", { notation: "compact" }) : figure(score, 2));
  const rule = (score) => [
    svg("line", { class: "rule", x2: "100%", y1: `${y(score)}%`, y2: `${y(score)}%` }),
    svg("text", { x: -8, y: `${y(score)}%`, dy: 4, "text-anchor": "end" }, brief(score)),
  ];
  const dot = (change) => {
    const height = y(scores[momentAt(change.time)] ?? low);
    return svg("circle", { class: change.kind, cx: `${x(change.time)}%`, cy: `${height}%`, r: 4 });
  };
  const cursor = `${x(moments[state.moment].time)}%`;
  const chart = svg(
    "svg",
    { role: "img", "aria-label": "Score over time" },
    ...[low, (low + high) / 2, high].flatMap(rule),
    svg("text", { y: "100%", dy: 19 }, first.when),
    svg("text", { x: "100%", y: "100%", dy: 19, "text-anchor": "end" }, last.when),
    svg("line", { class: "cursor", x1: cursor, x2: cursor, y2: "100%" }),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, svg("path", { class: "line", d: path })),
    ...own.map(dot),
  );
  const click = (event) => {
    const box = chart.getBoundingClientRect();
    const gaps = moments.map((moment) => Math.abs(x(moment.time) - (100 * (event.clientX - box.left)) / box.width));
    show({ moment: gaps.indexOf(Math.min(...gaps)) });
  };
  const gaps = known.length < scores.length ? [note("The line has gaps where this vertex was not among those listed.")] : [];
  return [html("div", { class: "plot", click }, chart), ...gaps];
}

function changeList(own) {
  const item = (change) => {
    const kind = html("span", { class: `kind ${change.kind}` }, change.kind);
    const when = link({ moment: momentAt(change.time) }, change.when);
    return html("li", {}, html("span", {}, when, " ", kind, `: ${change.counts}`));
  };
  return own.length ? html("ol", { class: "events" }, ...own.map(item)) : note("None among those that this page keeps.");
}

// Backings are kept for the first few at each time, and for all at the time of the headline.
function backers(vertex) {
  const moment = [moments[state.moment], moments[data.now]].find((one) => one.backings[vertex]);
  if (!moment) return [note("This page does not have it for this time. Ask with: tide explain")];
  const [total, largest] = moment.backings[vertex];
  const way = BACKERS[byId("vertex").dataset.backedBy] ?? "with";
  const row = ([other, part]) =>
    html("tr", {}, html("td", {}, link({ vertex: other }, nameOf(other))), html("td", { class: "figure" }, figure(part)));
  const when = moment === moments[state.moment] ? "At" : "This is not kept for the chosen time. At";
  return [
    note(`${when} ${moment.when}, its interactions count for ${figure(total)}. The largest parts are those ${way}:`),
    html("table", {}, html("tbody", {}, ...largest.map(row))),
  ];
}

function showVertex() {
  const { vertex } = state;
  if (vertex === undefined) return byId("vertex").replaceChildren(note("Choose a vertex."));
  const moment = moments[state.moment];
  const found = standing(moment, vertex);
  const own = changes.filter((change) => change.vertex === vertex).sort((a, b) => b.time - a.time);
  const id = label(vertex).includes(data.ids[vertex]) ? [] : [" ", html("bdi", { class: "id soft" }, data.ids[vertex])];
  const place = found ? `Place ${found.place}, with a score of ${found.text},` : `Not in the top ${moment.vertices.length}`;
  byId("vertex").replaceChildren(
    html("h3", {}, nameOf(vertex), ...id),
    html("p", {}, `${place} at ${moment.when}.`),
    ...trajectory(vertex, own),
    html("h4", {}, "Surges and lulls"),
    changeList(own),
    html("h4", {}, "Who is behind it"),
    ...backers(vertex),
  );
}

function select(vertex) {
  state.vertex = vertex;
  markSelected();
  showVertex();
}

function show(change) {
  Object.assign(state, change);
  state.moment = Math.max(0, Math.min(moments.length - 1, state.moment));
  const moment = moments[state.moment];
  byId("time").value = state.moment;
  byId("moment").textContent = moment.when + (moment.complete ? "" : " (provisional)");
  byId("time").setAttribute("aria-valuetext", byId("moment").textContent);
  showRanking();
  showVertex();
}

// A name anywhere on the page opens its vertex, at the time of the row that it is in or else of the headline.
function openNamed(event) {
  const named = event.target.closest("[data-vertex]");
  if (!named || !numbers.has(named.dataset.vertex) || (event.type === "keydown" && event.key !== "Enter")) return;
  const time = named.closest("[data-time]")?.dataset.time;
  byId("search").value = "";
  show({ vertex: numbers.get(named.dataset.vertex), moment: time ? momentAt(Number(time)) : data.now });
  byId("explorer").scrollIntoView();
  byId("vertex").focus({ preventScroll: true });
}

function stepTo(row, event) {
  if (!row) return;
  event.preventDefault();
  row.focus();
  select(row.vertex);
}

byId("time").max = moments.length - 1;
byId("time").addEventListener("input", (event) => show({ moment: Number(event.target.value) }));
byId("earlier").addEventListener("click", () => show({ moment: state.moment - 1 }));
byId("later").addEventListener("click", () => show({ moment: state.moment + 1 }));
byId("search").addEventListener("input", showRanking);
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter" || event.key === "ArrowDown") stepTo(byId("ranking").firstElementChild, event);
});
byId("ranking").addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown") stepTo(event.target.nextElementSibling, event);
  if (event.key === "ArrowUp") stepTo(event.target.previousElementSibling, event);
});
document.addEventListener("click", openNamed);
document.addEventListener("keydown", openNamed);
for (const name of document.querySelectorAll("#answers .name, #timeline .events .name")) {
  name.tabIndex = 0;
  name.setAttribute("role", "link");
}
document.body.classList.add("live");
byId("explorer").hidden = false;
show({});
