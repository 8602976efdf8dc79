// Keeps a run's page up to date. The server draws everything; this only brings its newest drawing into the page
// without disturbing the reader, and fetches what an opened row holds.
"use strict";
(() => {
  const run = document.getElementById("run");
  const lost = document.getElementById("run-lost");
  const followEvery = 1000;
  const previewEvery = 250;

  const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
  const parse = (html) => new DOMParser().parseFromString(html, "text/html");
  // What stands inside these is the reader's own, or was fetched apart from the page.
  const isKept = (element) => element.matches("form, [data-load], [data-preview]");

  // morph makes an element like another. It keeps each child that has a like, so focus, selection and scrolling stay.
  function morph(shown, fresh) {
    if (shown.nodeType !== Node.ELEMENT_NODE) {
      if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
      return;
    }
    for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === shown.getAttribute(name)) continue;
      if (value === null) shown.removeAttribute(name);
      else shown.setAttribute(name, value);
    }
    if (!isKept(shown)) morphChildren(shown, fresh);
  }

  function morphChildren(shown, fresh) {
    const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? node.getAttribute?.("action") ?? node.classList?.[0] ?? ""}`;
    const spare = Map.groupBy(shown.childNodes, keyOf);
    const children = [...fresh.childNodes].map((child) => {
      const like = spare.get(keyOf(child))?.shift();
      if (like) morph(like, child);
      return like ?? child;
    });
    for (const unused of [...spare.values()].flat()) unused.remove();
    let place = shown.firstChild;
    for (const child of children) {
      if (child === place) place = place.nextSibling;
      else if (child.parentNode === shown && child.nodeType === Node.ELEMENT_NODE) {
        // Moving an element would take its focus away, so what stands before it gives way.
        while (place !== child) {
          const next = place.nextSibling;
          place.remove();
          place = next;
        }
        place = child.nextSibling;
      } else shown.insertBefore(child, place);
    }
  }

  // load fills each place that is in sight and does not yet have the version that the page names.
  const loaded = new WeakMap();
  function load() {
    for (const place of run.querySelectorAll("[data-load]")) {
      const version = place.dataset.version;
      if (loaded.get(place) === version || place.closest("details:not([open])")) continue;
      loaded.set(place, version);
      fill(place, version);
    }
  }

  async function fill(place, version) {
    try {
      const page = parse(await (await fetch(place.dataset.load)).text());
      const fresh = page.querySelector("[data-fragment]");
      if (loaded.get(place) !== version) return;
      if (fresh) return morphChildren(place, fresh);
      place.textContent = page.querySelector("[role=alert]").textContent;
    } catch {
      loaded.delete(place);
      place.textContent = "This could not be fetched.";
    }
  }

  // The newest steps push the oldest off the page, unless the reader is busy with one.
  function address() {
    const url = new URL(run.dataset.address, location);
    const busy = run.querySelector("#steps .step[open], #steps .step:focus-within");
    if (busy && !url.searchParams.has("from")) url.searchParams.set("from", run.querySelector("#steps .step").dataset.step);
    url.searchParams.set("following", "");
    return url;
  }

  async function follow() {
    const own = run.dataset.address;
    while ("follows" in run.dataset) {
      await pause(followEvery);
      if (document.hidden) continue;
      try {
        const asked = address();
        const fresh = parse(await (await fetch(asked)).text()).getElementById("run");
        if (asked.href !== address().href) continue; // The reader has opened a row meanwhile.
        fresh.dataset.address = own;
        showLocalTimes(fresh);
        morph(run, fresh);
        lost.hidden = true;
        load();
      } catch {
        lost.hidden = false;
      }
    }
  }

  async function preview() {
    while ("follows" in run.dataset) {
      await pause(previewEvery);
      if (document.hidden || !run.querySelector("[data-preview]")) continue;
      try {
        for (const { step, text } of await (await fetch(run.dataset.previews)).json()) {
          const place = run.querySelector(`[data-preview="${step}"]`);
          if (!place || place.textContent === text) continue;
          const atEnd = place.scrollHeight - place.scrollTop - place.clientHeight < 8;
          place.textContent = text;
          if (atEnd) place.scrollTop = place.scrollHeight;
        }
      } catch {
        await pause(followEvery); // follow tells the reader.
      }
    }
  }

  run.addEventListener("toggle", load, true);
  load();
  follow();
  preview();
})();
