// Keys for the page's links and buttons, each of which names its own in data-key. All of it works without this file.
"use strict";

const rows = [...document.querySelectorAll(".rows > li")];
const select = (row, options) => row?.querySelector("a").focus(options);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const row = event.target.closest(".rows > li");
  const step = { j: 1, k: -1 }[event.key];
  const control = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === event.key && [null, row].includes(each.closest(".rows > li")),
  );
  if (step && rows.length) select(rows[row ? rows.indexOf(row) + step : 0]);
  else if (!control || event.repeat) return;
  else if (control.matches("input")) control.select();
  else control.click();
  event.preventDefault();
});

// A report loads the list anew, at the reported row. Keep the row where it was, under the pointer.
document.addEventListener("submit", (event) => {
  if (event.target.closest(".rows")) sessionStorage.top = event.target.closest("li").getBoundingClientRect().top;
});

addEventListener("load", () => {
  const row = rows.find((each) => `#${each.id}` === location.hash);
  select(row, { preventScroll: true });
  if (row && sessionStorage.top) scrollBy(0, row.getBoundingClientRect().top - sessionStorage.top);
  delete sessionStorage.top;
});
