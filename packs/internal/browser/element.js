// Makes the first visible match of a selector ready to be clicked or typed into.
// Gives its centre, or the problem and whether waiting may mend it.
// text is null for a click.
(selector, text) => {
  let matches;
  try {
    matches = [...document.querySelectorAll(selector)];
  } catch {
    return { problem: "it is not a CSS selector", final: true };
  }
  const box = (e) => [...e.getClientRects()].find((r) => r.width > 0 && r.height > 0);
  const element = matches.find((e) => box(e) && getComputedStyle(e).visibility === "visible");
  if (!element) return { problem: matches.length ? "it is not visible" : "no element matches it" };
  if (element.matches(":disabled")) return { problem: "it is disabled" };
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });

  // There is one tab, so what would open another opens in this one.
  const opener = element.closest("a[href], area[href]") ?? element.form;
  if (opener?.getAttribute("target")?.toLowerCase() === "_blank") opener.setAttribute("target", "_self");

  if (text !== null) {
    if (!element.matches(":read-write")) return { problem: "it takes no text" };
    element.focus();
    if (!document.activeElement?.contains(element)) return { problem: "it does not take the focus" };
    // Keys would fill these part by part, in the order of the browser's language.
    const example = { date: "2030-01-31", time: "13:45", month: "2030-01", week: "2030-W05", "datetime-local": "2030-01-31T13:45" }[element.type];
    if (example) {
      const before = element.value;
      const set = (value) => Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(element, value);
      set(text.trim());
      if (text.trim() && !element.value) {
        set(before);
        return { problem: `it takes a value such as ${example}`, final: true };
      }
      for (const name of ["input", "change"]) element.dispatchEvent(new Event(name, { bubbles: true }));
      return { filled: true };
    }
    if (element.select) element.select();
    else getSelection().selectAllChildren(element);
    return {};
  }
  const { left, right, top, bottom } = box(element);
  const x = (Math.max(left, 0) + Math.min(right, innerWidth)) / 2;
  const y = (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2;
  const hit = document.elementFromPoint(x, y);
  const reached = hit && (element.contains(hit) || hit.contains(element) || hit.closest("label")?.control === element);
  return reached ? { x, y } : { problem: hit ? `a <${hit.localName}> covers it` : "it is outside the window" };
}
