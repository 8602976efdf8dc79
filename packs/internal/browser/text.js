// Gives the visible text of the page. innerText leaves out shadow roots, so around those the tree is walked as it is drawn.
() => {
  const drawnChildren = (e) => {
    const assigned = e.assignedNodes?.() ?? [];
    return assigned.length ? assigned : [...(e.shadowRoot ?? e).childNodes];
  };
  // These are the elements whose innerText is incomplete.
  const composed = new Set();
  const mark = (e) => {
    const within = drawnChildren(e).filter((n) => n instanceof Element).map(mark);
    if (e.shadowRoot || e.assignedNodes || within.includes(true)) composed.add(e);
    return composed.has(e);
  };
  if (!document.body) return document.documentElement?.textContent ?? "";
  if (!mark(document.body)) return document.body.innerText;

  const textOf = (node, parentStyle) => {
    if (node instanceof Text) {
      if (parentStyle.visibility !== "visible") return "";
      return parentStyle.whiteSpace.startsWith("pre") ? node.data : node.data.replace(/\s+/g, " ");
    }
    if (!(node instanceof Element)) return "";
    const style = getComputedStyle(node);
    if (style.display === "none" || (style.display !== "contents" && !node.checkVisibility())) return "";
    if (node.localName === "br") return "\n";
    const text = composed.has(node) ? drawnChildren(node).map((n) => textOf(n, style)).join("") : (node.innerText ?? node.textContent);
    if (style.display === "table-cell") return text + "\t";
    return /^(inline|contents)/.test(style.display) ? text : `\n${text}\n`;
  };
  return textOf(document.body).split("\n").map((line) => line.trimEnd()).filter(Boolean).join("\n");
}
