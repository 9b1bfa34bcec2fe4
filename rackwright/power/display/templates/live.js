"use strict";
const INTERVAL_MS = 1000, STALE_MS = 4500, GIVE_UP_MS = 15000;
const live = document.getElementById("live"), lost = document.getElementById("lost");
let chosen = "", answeredAt = Date.now(), timer, asking;

// Changes only what differs, so that focus, selection and scrolling outlast an update.
function patch(shown, fresh) {
  const olds = [...shown.childNodes], news = [...fresh.childNodes];
  olds.slice(news.length).forEach(old => old.remove());
  news.forEach((next, at) => {
    const old = olds[at];
    if (!old) shown.append(next);
    else if (old.isEqualNode(next)) return;
    else if (old.nodeName !== next.nodeName || !next.attributes) old.replaceWith(next);
    else {
      for (const { name } of [...old.attributes]) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) old.setAttribute(name, value);
      patch(old, next);
    }
  });
}

// The server says when the controller is away. This is for when the server itself is.
function showAge() {
  const ageMs = Date.now() - answeredAt, header = live.querySelector("header");
  lost.hidden = ageMs < STALE_MS;
  lost.textContent = `STALE: no update for ${Math.round(ageMs / 1000)} s. Is "rackwright power page" still running?`;
  if (header && !lost.hidden) {
    header.className = "incomplete";
    header.querySelector("strong").textContent = "stale";
  }
  if (header) document.title = header.querySelector("h1").textContent;
}

async function update() {
  clearTimeout(timer);
  asking?.abort();
  const mine = (asking = new AbortController()), startedAt = Date.now();
  const giveUp = setTimeout(() => mine.abort(), GIVE_UP_MS);
  try {
    const answer = await fetch(`live?${chosen}`, { signal: mine.signal });
    if (answer.ok) {
      const fresh = document.createElement("template");
      fresh.innerHTML = await answer.text();
      patch(live, fresh.content);
      answeredAt = Date.now();
    }
  } catch {
    // showAge says so.
  }
  clearTimeout(giveUp);
  showAge();
  if (mine === asking) timer = setTimeout(update, startedAt + INTERVAL_MS - Date.now());
}

function choose(query) {
  chosen = query;
  if (!query) live.querySelector("aside")?.remove();
  update();
}

live.addEventListener("click", ({ target }) => {
  const query = target.closest("[data-why]")?.dataset.why;
  if (query !== undefined) choose(query === chosen ? "" : query);
});
addEventListener("keydown", ({ key }) => key === "Escape" && choose(""));
setInterval(showAge, INTERVAL_MS);
update();
