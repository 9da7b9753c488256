// What both reports need: headings for the phone's layout of tables, and closed sections in print.
"use strict";

for (const cell of document.querySelectorAll(".wide-table td")) {
  cell.dataset.heading = cell.closest("table").rows[0].cells[cell.cellIndex].textContent.trim();
}
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const section of closed) section.open = true;
  addEventListener("afterprint", () => closed.forEach((section) => { section.open = false; }), { once: true });
});
