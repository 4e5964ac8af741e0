// Draws each section's chart from the JSON inside it. Text from the cluster is only ever set as text.
"use strict";

const rowHeight = 18;
const stages = ["unplaced", "starting", "ready", "unready", "failing", "succeeded", "terminating"];
const mostCurves = 200;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function describe(object) {
  return `${object.kind} ${object.namespace ? object.namespace + "/" : ""}${object.name}`;
}

function clock(seconds) {
  const minutes = Math.floor(seconds / 60);
  const rest = +(seconds % 60).toFixed(2);
  return minutes ? `${minutes}m${rest ? rest + "s" : ""}` : `${rest}s`;
}

function choice(label, options, onChange) {
  const select = element("select", "", ...options.map((option) => element("option", "", option)));
  select.onchange = () => onChange(select.value);
  return element("label", "", label + " ", select);
}

class Chart {
  constructor(root) {
    Object.assign(this, { curves: [], lanes: [], moreLanes: 0 }, JSON.parse(root.firstElementChild.textContent));
    this.root = root;
    this.section = root.closest("section");
    this.grouping = "workload";
    this.lastChange = this.marks.reduce((a, b) => Math.max(a, b), 1);
    for (const changes of [...this.lanes.map((lane) => lane.spans), ...this.curves.map((curve) => curve.ready)]) {
      this.lastChange = Math.max(this.lastChange, changes.at(-1).from);
    }
    this.zoom(false);
    for (const link of this.section.querySelectorAll("a.when")) {
      link.onclick = () => this.choose(+link.dataset.finding);
    }
    if (this.curves.length + this.lanes.length === 0) {
      return;
    }
    this.body = element("div", "");
    root.append(
      element("h2", "", "Timeline"),
      element("div", "controls",
        choice("Pods by", ["workload", "node"], (value) => { this.grouping = value; this.draw(); }),
        choice("Until", ["the last change", "the end"], (value) => { this.zoom(value === "the end"); this.draw(); }),
        ...stages.map((stage) => element("span", "", element("span", "key " + stage), stage))),
      this.body);
    this.draw();
  }

  zoom(whole) {
    const end = Math.max(this.played, this.lastChange);
    this.until = whole ? end : Math.min(end, this.lastChange * 1.15);
  }

  place(node, from, to) {
    node.style.left = `${(100 * from) / this.until}%`;
    if (to !== undefined) {
      node.style.width = `${(100 * (to - from)) / this.until}%`;
    }
    return node;
  }

  row(className, label, ...marks) {
    const name = element("span", "", label);
    name.title = label;
    const moments = [...new Set(this.marks)].map((at) => this.place(element("span", at === this.chosen ? "moment chosen" : "moment"), at));
    return element("div", "row " + className, name, element("div", "track", ...marks, ...moments));
  }

  axis() {
    const step = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600].find((s) => this.until / s <= 8) ?? this.until / 8;
    const ticks = [];
    for (let at = 0; at < this.until * 0.95; at += step) {
      ticks.push(this.place(element("span", "tick", clock(at)), at));
    }
    const flags = [...Map.groupBy(this.marks.keys(), (n) => this.marks[n])].map(([at, findings]) => {
      const flag = element("a", "flag", findings[0] + 1 + (findings.length > 1 ? "+" : ""));
      flag.href = `#${this.section.id}-f${findings[0]}`;
      flag.title = "Findings " + findings.map((n) => n + 1).join(", ");
      return this.place(flag, at);
    });
    return element("div", "rows", ...(flags.length ? [this.row("", "Findings", ...flags)] : []), this.row("", "", ...ticks));
  }

  curve({ object, ready, desired }) {
    const most = [...ready, ...desired].reduce((top, step) => Math.max(top, step.pods), 1);
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    svg.setAttribute("viewBox", `0 0 ${this.until} ${most}`);
    svg.setAttribute("preserveAspectRatio", "none");
    for (const [className, steps] of [["area", ready], ["have", ready], ["want", desired]]) {
      const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      const line = steps.map((step) => `H${Math.min(step.from, this.until)}V${most - step.pods}`).join("") + `H${this.until}`;
      path.setAttribute("class", className);
      path.setAttribute("d", className === "area" ? `M0 ${most}${line}V${most}` : `M0 ${most - steps[0].pods}${line}`);
    }
    const row = this.row("curve", describe(object), svg);
    row.firstChild.append(element("div", "faint", `ends with ${ready.at(-1).pods} ready of ${desired.at(-1).pods} desired (dashed)`));
    return row;
  }

  lane({ pod, node, spans }) {
    const bars = spans.flatMap((span, i) => {
      if (span.stage === "gone") {
        return [];
      }
      const bar = element("span", "span " + (stages.includes(span.stage) ? span.stage : ""));
      bar.title = `${span.reason || span.stage} from ${clock(span.from)}${node ? " on " + node : ""}`;
      return this.place(bar, span.from, Math.min(spans[i + 1]?.from ?? this.until, this.until));
    });
    return this.row("lane", pod, ...bars);
  }

  // Only the rows in sight exist, so that thousands of pods scroll as ten do.
  laneList() {
    const groupOf = (lane) => (this.grouping === "node" ? (lane.node ? "Node " + lane.node : "No node") : describe(lane.workload));
    const groups = [...Map.groupBy(this.lanes, groupOf)];
    if (this.grouping === "node") {
      groups.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    }
    const rows = groups.flatMap(([title, lanes]) => [title, ...lanes]);
    const sheet = element("div", "");
    const list = element("div", "rows lanes", sheet);
    list.tabIndex = 0;
    list.onscroll = () => {
      const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - 20);
      const shown = rows.slice(first, first + 80);
      sheet.style.padding = `${first * rowHeight}px 0 ${(rows.length - first - shown.length) * rowHeight}px`;
      sheet.replaceChildren(...shown.map((row) => (typeof row === "string" ? element("div", "row group", element("div", "", row)) : this.lane(row))));
    };
    list.onscroll();
    return list;
  }

  draw() {
    const more = (count, what) => (count > 0 ? [element("p", "faint", `${count} more ${what} are not drawn.`)] : []);
    this.body.replaceChildren(
      this.axis(),
      element("div", "rows", ...this.curves.slice(0, mostCurves).map((curve) => this.curve(curve))),
      ...more(this.curves.length - mostCurves, "workloads"),
      this.laneList(),
      ...more(this.moreLanes, "pods"));
  }

  // choose shows a finding's moment in the chart and among the events.
  choose(finding) {
    this.chosen = this.marks[finding];
    if (this.body) {
      this.draw();
    }
    for (const event of this.section.querySelectorAll("tr[data-at]")) {
      event.classList.toggle("near", Math.abs(event.dataset.at - this.chosen) <= 1);
    }
    this.section.querySelector(".events")?.setAttribute("open", "");
  }
}

for (const root of document.querySelectorAll(".chart")) {
  const part = root.closest("details");
  if (part && !part.open) {
    part.addEventListener("toggle", () => new Chart(root), { once: true });
  } else {
    new Chart(root);
  }
}
