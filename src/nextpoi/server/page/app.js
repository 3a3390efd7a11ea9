// The page's controls. Text from the server is only ever set as text.

import { PlaceMap } from "./map.js";

const STEPS_SHOWN = 6;
const HOUR = 3600e3;
const $ = (id) => document.getElementById(id);
const state = { token: "", about: null, user: "", past: [], added: [], found: [], asked: 0 };
const map = new PlaceMap($("map"), { onPick: add, onHover: point });

function element(tag, className, text = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className, textContent: text });
  made.append(...children);
  return made;
}

const titleOf = (place) => place.name ?? place.category ?? place.poi;

async function call(path, body) {
  const headers = { "Content-Type": "application/json", ...(state.token && { Authorization: `Bearer ${state.token}` }) };
  const response = await fetch(`v1/${path}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  const answer = await response.json();
  $("sign-in").hidden = response.status !== 401;
  if (!response.ok) throw new Error(response.status === 401 ? (state.token ? "That is not the token." : "") : answer.detail);
  return answer;
}

function reporting(action) {
  return async (...given) => {
    try {
      $("problem").hidden = true;
      await action(...given);
    } catch (error) {
      Object.assign($("problem"), { textContent: error.message, hidden: !error.message });
    }
  };
}

function point(place) {
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  const spot = place && (map.pins.find((pin) => pin.poi === place.poi) ?? place);
  for (const part of [spot?.marker, spot?.row]) part?.classList.add("lit");
  $("tip").hidden = spot?.x === undefined;
  map.canvas.style.cursor = spot ? "pointer" : "";
  if ($("tip").hidden) return;
  $("tip").textContent = titleOf(spot);
  [$("tip").style.left, $("tip").style.top] = (spot.spot ?? map.pixel(spot)).map((n) => `${n}px`);
}

// Made-up check-ins come an hour apart: up to the request's time, or else after the last real one.
function madeUpHistory() {
  const at = $("at").value;
  const first = at ? Date.parse(`${at}Z`) - state.added.length * HOUR : Date.parse(state.past.at(-1)?.time ?? state.about.last_checkin) + HOUR;
  return state.added.map(({ poi }, step) => ({ poi, time: new Date(first + step * HOUR).toISOString().slice(0, 19) + (at ? "" : "Z") }));
}

function shownTrail() {
  const at = $("at").value;
  return [...state.past.filter((step) => !at || step.time.slice(0, 16) <= at), ...state.added].slice(-STEPS_SHOWN);
}

function rowOf(place, rank, recommendations) {
  const isChance = state.about.model === "ranker";
  const score = isChance ? `${(100 * place.score).toFixed(place.score < 0.095 ? 1 : 0)}%` : place.score.toFixed(2);
  const title = element("b", "", titleOf(place), " ", element("span", "quiet", place.name ? (place.category ?? "") : place.category ? place.poi.slice(0, 12) : ""));
  const row = element("button", "", "", element("span", "rank", rank), title, element("span", "score", score), element("span", "quiet", place.explanation ?? ""));
  if (isChance) row.appendChild(element("span", "bar")).style.width = `${(100 * place.score) / recommendations[0].score}%`;
  return Object.assign(row, { title: "Go there next", onclick: () => add(place), onpointerenter: () => point(place), onpointerleave: () => point(null) });
}

const refresh = reporting(async (refit) => {
  const [asked, trail] = [++state.asked, shownTrail()];
  const last = trail.findLast((step) => step.lat !== null);
  const answer = await call("recommend", {
    user: state.user || null,
    history: madeUpHistory(),
    at: $("at").value || null,
    explain: state.about.explains,
    new_only: $("new-only").checked,
    category: $("category").value || null,
    ...(last && $("within").value && { near: [last.lat, last.lon], within_km: Number($("within").value) }),
  });
  if (asked !== state.asked) return;
  const pins = answer.recommendations.map((place, index, all) => {
    const marker = element("span", "rank", index + 1);
    marker.style.zIndex = 20 - index;
    return { ...place, marker, row: rowOf(place, index + 1, all) };
  });
  $("results").replaceChildren(...pins.map(({ row }) => element("li", "", "", row)));
  $("trail").replaceChildren(...trail.map((step) => Object.assign(element("li", "", titleOf(step)), { title: step.time ?? "made up" })));
  $("length").textContent = `${answer.history_length.toLocaleString()} check-in${answer.history_length === 1 ? "" : "s"}`;
  $("notes").textContent = answer.notes.filter((note) => !/^(The request's time|Local time|Times without)/.test(note)).join(" ");
  map.show({ trail, pins });
  $("pins").replaceChildren(...map.pins.map((pin) => pin.marker));
  point(null);
  if (refit) map.fit([...trail, ...pins]);
});

function add({ poi, name, category, lat, lon }) {
  state.added.push({ poi, name, category, lat, lon });
  refresh(false);
}

const choose = reporting(async (user) => {
  const past = user ? (await call(`users/${encodeURIComponent(user)}?limit=2000`)).history : [];
  Object.assign(state, { user, past, added: [] });
  $("user").value = user;
  await refresh(true);
});

const suggestUsers = async (prefix, limit) => (await call(`users?${new URLSearchParams({ prefix, limit })}`)).users;

const start = reporting(async () => {
  const about = (state.about = await call("model"));
  const [{ pois: places }, users] = await Promise.all([call("pois?limit=20000"), suggestUsers("", 1000)]);
  $("about").textContent = `${about.model} · ${about.users.toLocaleString()} users · ${about.pois.toLocaleString()} places`;
  const categories = [...new Set(places.map((place) => place.category).filter(Boolean))].sort();
  $("category").append(...categories.map((name) => new Option(name, name)));
  $("tiles-choice").hidden = !about.tiles;
  $("random").onclick = () => choose(users[Math.floor(Math.random() * users.length)] ?? "");
  map.show({ places });
  map.fit(places, 0.02);
  await choose(users[0] ?? "");
});

$("user").oninput = reporting(async () => $("users").replaceChildren(...(await suggestUsers($("user").value, 20)).map((user) => new Option(user))));
$("user").onchange = () => choose($("user").value.trim());
$("find").oninput = reporting(async () => {
  state.found = (await call(`pois?${new URLSearchParams({ q: $("find").value })}`)).pois;
  $("found").replaceChildren(...state.found.map((place) => new Option(titleOf(place), place.poi)));
});
$("find").onchange = () => {
  const place = state.found.find(({ poi }) => poi === $("find").value);
  if (!place) return;
  $("find").value = "";
  add(place);
};
for (const id of ["at", "category", "within", "new-only"]) $(id).onchange = () => refresh(true);
$("clear").onclick = () => choose("");
$("controls").onsubmit = (event) => event.preventDefault();
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  state.token = $("token").value.trim();
  start();
};
$("zoom-in").onclick = () => map.zoom(2);
$("zoom-out").onclick = () => map.zoom(0.5);
$("tiles").onchange = () => {
  map.tileUrl = $("tiles").checked ? state.about.tiles : null;
  $("credit").hidden = !map.tileUrl?.includes("openstreetmap");
  map.redraw();
};
start();
