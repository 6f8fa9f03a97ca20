// Shows HTML that Python has escaped, and sends back clicks and changes. graph.js comes before this file.

// Changes only what differs, so that focus, a drag in progress and the canvases survive a rerun.
function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const present = old.childNodes[index];
    if (!present) old.append(node);
    else if (present.nodeName !== node.nodeName || present.dataset?.figure !== node.dataset?.figure) present.replaceWith(node);
    else if (node.nodeType === Node.TEXT_NODE) { if (present.data !== node.data) present.data = node.data; }
    else patchElement(present, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function patchElement(old, fresh) {
  const { value, checked } = fresh;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (!old.dataset.figure) patch(old, fresh);
  if (old.type === "checkbox") old.checked = checked;
  if (old.matches("[data-change]:not(:active, [type=search]:focus)")) old.value = value;
}

function createRoot(parent) {
  const root = Object.assign(document.createElement("div"), { className: "kg" });
  root.addEventListener("click", (event) => {
    const zoom = event.target.closest("[data-zoom]");
    if (zoom) return zoomGraphs(root, Number(zoom.dataset.zoom));
    const control = event.target.closest("[data-click]");
    if (control) root.send(JSON.parse(control.dataset.click));
  });
  root.addEventListener("change", ({ target }) => {
    const value = () => (target.type === "search" ? target.value : JSON.parse(target.value));
    if (target.dataset.change) root.send([...JSON.parse(target.dataset.change), value()]);
  });
  root.addEventListener("input", ({ target }) => {
    if (target.type !== "search") return;
    clearTimeout(root.typing);
    root.typing = setTimeout(() => target.dispatchEvent(new Event("change", { bubbles: true })), 200);
  });
  root.addEventListener("submit", (event) => {
    event.preventDefault();
    root.send([...JSON.parse(event.target.dataset.submit), ...new FormData(event.target).values()]);
  });
  root.addEventListener("mouseover", ({ target }) => pointAt(root, target.closest("[data-edges]")?.dataset.edges));
  // Switching the theme reruns nothing, but it changes the colour, which has a transition for this purpose.
  root.addEventListener("transitionend", ({ target }) => target === root && drawGraphs(root));
  window.addEventListener("vis-ready", () => drawGraphs(root), { once: true });
  parent.append(root);
  return root;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(":scope > .kg") ?? createRoot(parentElement);
  root.send = (event) => {
    root.ariaBusy = "true";
    setTriggerValue("action", event);
  };
  if (root.handled !== data.handled) Object.assign(root, { handled: data.handled, ariaBusy: null });
  if (root.html === data.html && root.drawn === JSON.stringify(data.figures)) return;
  Object.assign(root, { html: data.html, figures: data.figures, drawn: JSON.stringify(data.figures) });
  const template = document.createElement("template");
  template.innerHTML = data.html;
  patch(root, template.content);
  drawGraphs(root);
}
