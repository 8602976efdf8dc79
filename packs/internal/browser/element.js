// Makes the first visible match of a selector ready to be clicked or typed into.
// Gives its centre, or the problem and whether waiting may mend it.
// text is null for a click.
(selector, text) => {
  const roots = [document];
  for (const root of roots) {
    for (const e of root.querySelectorAll("*")) if (e.shadowRoot) roots.push(e.shadowRoot);
  }
  // This is contains() for the tree as it is drawn, through slots and shadow roots.
  const holds = (outer, inner) => {
    while (inner && inner !== outer) inner = inner.assignedSlot ?? inner.parentNode ?? inner.host;
    return Boolean(inner);
  };
  const choose = (select, options) => {
    select.blur(); // which closes its list, if a click has opened that
    select.focus();
    if ([...select.options].some((o) => o.selected !== options.includes(o))) {
      if (select.multiple) for (const o of select.options) o.selected = options.includes(o);
      else options[0].selected = true;
      for (const name of ["input", "change"]) select.dispatchEvent(new Event(name, { bubbles: true, composed: name === "input" }));
    }
    return { chosen: true };
  };

  let matches;
  try {
    matches = roots.flatMap((root) => [...root.querySelectorAll(selector)]);
  } catch {
    return { problem: "it is not a CSS selector", final: true };
  }
  const box = (e) => [...e.getClientRects()].find((r) => r.width > 0 && r.height > 0);
  const visible = (e) => box(e) && getComputedStyle(e).visibility === "visible";
  // The options of a dropdown are drawn outside the page, where the mouse cannot reach them.
  const dropdownOf = (e) => {
    const select = e.localName === "option" && e.closest("select");
    return select && !select.multiple && select.size <= 1 ? select : null;
  };
  let element = matches.find((e) => visible(dropdownOf(e) ?? e));
  if (!element) return { problem: matches.length ? "it is not visible" : "no element matches it" };
  const dropdown = dropdownOf(element);
  if (element.matches(":disabled") || dropdown?.matches(":disabled")) return { problem: "it is disabled" };
  if (dropdown && text === null) return choose(dropdown, [element]);
  // A component stands for the field inside it.
  if (text !== null && element.shadowRoot && !element.matches(":read-write")) {
    element = [...element.shadowRoot.querySelectorAll(":read-write, select:enabled")].find(visible) ?? element;
  }
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });

  // There is one tab, so what would open another opens in this one.
  const opener = element.closest("a[href], area[href]") ?? element.form;
  if (opener?.getAttribute("target")?.toLowerCase() === "_blank") opener.setAttribute("target", "_self");

  if (text !== null && element.localName === "select") {
    const offered = [...element.options].filter((o) => !o.matches(":disabled"));
    const plain = (s) => s.replace(/\s+/g, " ").trim().toLowerCase();
    const find = (name) =>
      offered.find((o) => o.label === name) ?? offered.find((o) => o.value === name) ?? offered.find((o) => plain(o.label) === plain(name));
    const wanted = (element.multiple ? text.split("\n").filter(plain) : [text]).map((name) => find(name.trim()));
    if (wanted.every(Boolean)) return choose(element, wanted);
    const labels = offered.slice(0, 50).map((o) => JSON.stringify(o.label.slice(0, 80)));
    return { problem: `it has no such option; it offers ${labels.join(", ")}${offered.length > 50 ? " and more" : ""}` };
  }
  if (text !== null) {
    if (!element.matches(":read-write")) return { problem: "it takes no text" };
    element.focus();
    if (!element.getRootNode().activeElement?.contains(element)) return { problem: "it does not take the focus" };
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
      for (const name of ["input", "change"]) element.dispatchEvent(new Event(name, { bubbles: true, composed: name === "input" }));
      return { filled: true };
    }
    if (element.select) element.select();
    else getSelection().selectAllChildren(element);
    return {};
  }
  const { left, right, top, bottom } = box(element);
  const x = (Math.max(left, 0) + Math.min(right, innerWidth)) / 2;
  const y = (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2;
  let hit = document.elementFromPoint(x, y);
  for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit && holds(hit, inner); ) hit = inner;
  const reached = hit && (holds(element, hit) || holds(hit, element) || hit.closest("label")?.control === element);
  return reached ? { x, y } : { problem: hit ? `a <${hit.localName}> covers it` : "it is outside the window" };
}
