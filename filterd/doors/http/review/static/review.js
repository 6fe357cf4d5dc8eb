// Keys, and reports that do not reload the page. Each link and button names its key in data-key. All of it works
// without this file.
//
// Keys and links wait in one queue, so a key that is typed while a page loads acts on that page. Reports wait in
// another, so they reach the daemon in order and hold up no key.
"use strict";

const KEYS = ["j", "k", "s", "h", "u", "n", "p", "/", "Enter", "Escape"];
let actions = Promise.resolve();
let reports = Promise.resolve();
let unsaved = 0;

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const rows = () => all(".rows > li:has(a)");
const select = (row, options) => row?.querySelector("a")?.focus(options);
const selectLinked = () => select(rows().find((row) => `#${row.id}` === location.hash));
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
const enqueue = (action) => (actions = actions.then(action));

async function press(key) {
  const focus = document.activeElement;
  if (focus.matches("input, select")) return; // it was typed after "/"
  const row = focus.closest(".rows > li");
  const control = (key) => all(`[data-key="${key}"]`).find((each) => [null, row].includes(each.closest(".rows > li")));
  const step = { j: 1, k: -1 }[key];
  if (step && document.querySelector(".rows")) {
    const next = rows()[row ? rows().indexOf(row) + step : 0];
    const page = control(step > 0 ? "n" : "p");
    if (next || !page) return select(next);
    await open(page.href);
    return select(rows().at(step > 0 ? 0 : -1));
  }
  const target = key === "Enter" ? focus : control(key);
  if (target?.matches("a")) await open(target.href);
  else if (target?.matches("input")) target.select();
  else target?.click();
}

async function open(url) {
  await reports;
  const page = await fetch(url).then(parse).catch(() => null);
  if (!page?.querySelector("main")) {
    document.querySelector("main").replaceChildren(); // so that the keys that follow report nothing
    return location.assign(url);
  }
  for (const part of ["title", "main", "footer"]) document.querySelector(part).replaceWith(page.querySelector(part));
  history.pushState(null, "", url);
  scrollTo(0, 0);
  selectLinked();
}

async function report(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "application/json" } });
  if (!response.ok) {
    const cause = (await parse(response)).querySelector("main [role=alert]");
    throw new Error(cause?.textContent ?? `The server answered ${response.status}.`);
  }
  const { label, own, text } = await response.json();
  for (const each of all(`.report:has([value="${button.value}"])`)) {
    Object.assign(each.dataset, { label, own });
    each.querySelector("output").value = text;
    for (const choice of all("[aria-pressed]", each)) choice.ariaPressed = choice.name === label;
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(".report")) return;
  event.preventDefault();
  select(form.closest("li"), { preventScroll: true });
  unsaved++;
  form.ariaBusy = true;
  form.querySelector("output").value = "Saving…";
  reports = reports
    .then(() => report(form, event.submitter))
    .catch((error) => {
      form.querySelector("output").value = "Not confirmed";
      const subject = form.closest("li, article").querySelector(".subject").textContent;
      const notice = document.querySelector("#failures").appendChild(document.createElement("p"));
      notice.className = "notice";
      notice.textContent = `Repeat your report of “${subject.slice(0, 60)}”. ${error.message}`;
      notice.onclick = () => notice.remove();
    })
    .then(() => {
      unsaved--;
      form.ariaBusy = false;
    });
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !KEYS.includes(key) || target.matches("input, select")) return;
  if (key === "Enter" && target.matches("button, summary")) return;
  event.preventDefault();
  if (!event.repeat || (["j", "k"].includes(key) && rows().length)) enqueue(() => press(key));
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("main a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  enqueue(() => open(link.href));
});

addEventListener("popstate", () => location.reload());
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("load", selectLinked);
