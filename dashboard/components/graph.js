// Draws figures with pyvis's copy of vis-network. Python fixes every position, so physics is off.

const hostsOf = (root) => [...root.querySelectorAll("[data-figure]")];
const twinsOf = (root, host) => hostsOf(root).filter((other) => other.network && other.figure === host.figure);

function drawGraphs(root) {
  const hosts = globalThis.vis ? hostsOf(root) : [];
  for (const gone of (root.hosts ?? []).filter((host) => !host.isConnected)) gone.network.destroy();
  root.hosts = hosts;
  if (!hosts.length) return;
  const theme = getComputedStyle(root).colorScheme.includes("dark") ? "dark" : "light";
  for (const host of hosts) {
    host.figure = root.figures[host.dataset.figure];
    host.panel = host.figure.panels[host.dataset.panel];
    host.palette = host.figure.palettes[theme];
    if (!host.network) createNetwork(root, host);
    fill(host);
  }
}

function createNetwork(root, host) {
  host.nodes = new vis.DataSet();
  host.edges = new vis.DataSet();
  const network = (host.network = new vis.Network(host, { nodes: host.nodes, edges: host.edges }, {
    physics: { enabled: false },
    layout: { improvedLayout: false },
    interaction: { hover: true, hoverConnectedEdges: false, selectConnectedEdges: false, tooltipDelay: 120 },
    nodes: { shape: "box", margin: { top: 0, right: 0, bottom: 0, left: 0 }, chosen: false, shapeProperties: { borderRadius: 5 } },
    edges: { hoverWidth: 1.5, selectionWidth: 3, arrowStrikethrough: false, smooth: { type: "curvedCW" } },
  }));
  const edgeOf = (id) => host.panel.edges.find((edge) => edge.id === id && edge.click);
  network.on("click", ({ nodes, pointer }) => {
    const edge = !nodes.length && edgeOf(labelAt(host, pointer.canvas) ?? network.getEdgeAt(pointer.DOM));
    network.unselectAll();
    if (edge) root.send(JSON.parse(edge.click));
  });
  network.on("hoverEdge", ({ edge }) => (host.firstChild.style.cursor = edgeOf(edge) ? "pointer" : ""));
  network.on("blurEdge", () => (host.firstChild.style.cursor = ""));
  const follow = ({ nodes = [] }) => {
    for (const twin of twinsOf(root, host).filter((twin) => twin !== host)) {
      twin.network.moveTo({ position: network.getViewPosition(), scale: network.getScale() });
      for (const id of nodes) twin.network.moveNode(id, network.getPosition(id).x, network.getPosition(id).y);
    }
  };
  for (const event of ["zoom", "dragging", "dragEnd"]) network.on(event, follow);
  network.on("resize", () => requestAnimationFrame(() => host.isConnected && fit(host)));
  network.on("afterDrawing", (context) => annotate(host, context));
  // The wheel scrolls the page. It zooms with Ctrl, which is also how a pinch arrives.
  host.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), { capture: true });
}

function fill(host) {
  const { figure, panel, palette } = host;
  const layout = JSON.stringify(figure.nodes);
  const moved = layout !== host.layout;
  const styling = JSON.stringify([panel.roles, palette]);
  host.edges.clear();
  // An open tooltip has the numbers from before this change.
  host.querySelector(".vis-tooltip")?.style.setProperty("visibility", "hidden");
  if (moved) host.nodes.clear();
  if (moved || styling !== host.styling) {
    host.nodes.update(figure.nodes.map((node) => {
      const [background, border] = palette.nodes[panel.roles[node.id]];
      return {
        id: node.id, label: node.label, title: node.name, ...(moved && { x: node.x, y: node.y }),
        widthConstraint: { minimum: node.width }, heightConstraint: { minimum: node.height },
        color: { background, border }, borderWidth: panel.roles[node.id] in figure.marks ? 2 : 1,
        font: { color: palette.text, size: figure.node_font, face: figure.font },
      };
    }));
  }
  host.edges.add(panel.edges.map((edge) => ({
    id: edge.id, from: edge.source, to: edge.target, width: edge.width, title: edge.tooltip,
    dashes: edge.kept ? false : [5, 4], color: palette.edges[edge.style],
    arrows: { to: { enabled: Boolean(edge.triple), scaleFactor: 0.4 } },
    smooth: { enabled: edge.roundness !== 0, type: edge.roundness < 0 ? "curvedCCW" : "curvedCW", roundness: Math.abs(edge.roundness) },
  })));
  Object.assign(host, { layout, styling });
  if (moved) {
    host.network.setSize();
    fit(host);
  }
}

function fit({ network, figure, clientWidth, clientHeight }) {
  const scale = Math.min(clientWidth / figure.width, clientHeight / figure.height);
  if (scale > 0) network.moveTo({ position: { x: figure.width / 2, y: figure.height / 2 }, scale });
}

// A factor of 0 shows the whole figure again.
function zoomGraphs(root, factor) {
  for (const host of root.hosts) factor ? host.network.moveTo({ scale: host.network.getScale() * factor }) : fit(host);
}

// `triples` is a JSON list, from the chain or the row under the pointer.
function pointAt(root, triples) {
  if (triples === root.pointed) return;
  root.pointed = triples;
  const wanted = new Set(JSON.parse(triples ?? "[]").map((triple) => JSON.stringify(triple)));
  for (const { network, panel } of root.hosts ?? []) {
    network.selectEdges(panel.edges.filter((edge) => wanted.has(JSON.stringify(edge.triple))).map((edge) => edge.id));
  }
}

function labelAt(host, { x, y }) {
  return host.labels?.find((box) => Math.abs(x - box.x) <= box.width / 2 && Math.abs(y - box.y) <= box.height / 2)?.id;
}

// Column headings, relation names where Python found room for them, and the marks on answers.
function annotate(host, context) {
  const { figure, panel, palette, network } = host;
  const at = network.getPositions();
  if (Object.keys(at).length !== figure.nodes.length) return;
  const text = (words, x, y, colour, font) => {
    Object.assign(context, { font: `${font}px ${figure.font}`, fillStyle: colour, strokeStyle: palette.background });
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineWidth: 4, lineJoin: "round" });
    context.setLineDash([]);
    context.strokeText(words, x, y);
    context.fillText(words, x, y);
  };
  for (const [title, x] of figure.columns) text(title, x, 12, palette.muted, figure.edge_font + 1);
  const shift = (edge, axis) =>
    (at[edge.source][axis] - figure.nodes[edge.source][axis] + at[edge.target][axis] - figure.nodes[edge.target][axis]) / 2;
  host.labels = panel.edges.filter((edge) => edge.label_at).map((edge) => {
    const [x, y] = [edge.label_at[0] + shift(edge, "x"), edge.label_at[1] + shift(edge, "y")];
    text(edge.triple[1], x, y, edge.in_chain ? palette.text : palette.muted, `${edge.in_chain ? "bold " : ""}${figure.edge_font}`);
    return { id: edge.id, x, y, width: context.measureText(edge.triple[1]).width, height: figure.edge_font };
  });
  for (const node of figure.nodes) {
    const role = panel.roles[node.id];
    const [x, y] = [at[node.id].x + node.width / 2 - 4, at[node.id].y - node.height / 2];
    if (role in figure.marks) text(figure.marks[role], x, y, palette.nodes[role][1], "bold 13");
  }
}
