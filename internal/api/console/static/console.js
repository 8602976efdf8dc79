// Every page works without this file, which only adds comforts.
"use strict";

// showLocalTimes turns the times under an element from UTC into the reader's own.
function showLocalTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.dateTime;
    time.textContent = format.format(new Date(time.dateTime));
  }
}
showLocalTimes(document);

// A second click would replace the first one's answer with "this request no longer waits".
const doubleClickMillis = 2000;
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || event.defaultPrevented) return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), doubleClickMillis);
});
