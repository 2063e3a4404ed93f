import { dollars, number, visible } from "../format";
import type { Model, Span } from "./lanes";

/** The part of the run on show, in milliseconds into it. */
export interface Window {
  from: number;
  to: number;
}

/** The width of the lanes' names. */
export const gutter = 84;
const [axisHeight, rowHeight, groupHeight, padding, chartHeight] = [28, 22, 26, 6, 64];
const flagWidth = 26;

/** The top of each lane's rows, and the bottom of the last lane. */
function measure(model: Model) {
  let y = axisHeight;
  const tops = model.lanes.map((lane) => {
    const top = y + (lane.group ? groupHeight : 0) + padding;
    y = top + lane.rows.length * rowHeight + padding;
    return top;
  });
  return { tops, bottom: y };
}

/** The running totals that there is something to show of. */
const charts = (model: Model) => (["tokens", "usd"] as const).filter((key) => model.spending.at(-1)?.[key]);

export const heightOf = (model: Model) => measure(model).bottom + charts(model).length * chartHeight + 1;

const scaleOf =
  ({ from, to }: Window, width: number) =>
  (time: number) =>
    gutter + ((time - from) / (to - from)) * (width - gutter);

/** Where a span is drawn. One without length is a flag. */
function extent(span: Span, x: (time: number) => number): [left: number, right: number] {
  const left = x(span.start);
  return span.end === span.start ? [left, left + flagWidth] : [left, Math.max(x(span.end) - 1, left + 1.5)];
}

export function spanAt(model: Model, window: Window, width: number, px: number, py: number): Span | undefined {
  const { tops } = measure(model);
  const lane = tops.findLastIndex((top) => top <= py);
  const x = scaleOf(window, width);
  const row = px < gutter ? [] : model.lanes[lane]?.rows[Math.floor((py - (tops[lane] ?? 0)) / rowHeight)];
  return row?.findLast((span) => {
    const [left, right] = extent(span, x);
    return px >= left - 2 && px <= right + 2;
  });
}

/** The pixels that a span covers within the window. */
export function boxOf(model: Model, window: Window, width: number, span: Span) {
  const lane = model.lanes.findIndex(({ rows }) => rows.some((row) => row.includes(span)));
  const row = model.lanes[lane]?.rows.findIndex((row) => row.includes(span)) ?? 0;
  const [left, right] = extent(span, scaleOf(window, width)).map((x) => Math.min(Math.max(x, gutter), width)) as [
    number,
    number,
  ];
  return { left, top: (measure(model).tops[lane] ?? 0) + row * rowHeight, width: right - left, height: rowHeight };
}

/** Resolves the page's colours, which a canvas cannot take by name. */
export function readPalette(element: HTMLElement): (name: string) => string {
  const known = new Map<string, string>();
  return (name) => {
    if (!known.has(name)) {
      element.style.color = `var(--${name})`;
      known.set(name, getComputedStyle(element).color);
    }
    return known.get(name) as string;
  };
}

interface Scene {
  model: Model;
  window: Window;
  width: number;
  colour(name: string): string;
  /** A moment to point out. */
  at?: number;
}

export function draw(canvas: HTMLCanvasElement, scene: Scene) {
  const { model, window, width, colour } = scene;
  const height = heightOf(model);
  const size = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)] as const;
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const g = canvas.getContext("2d") as CanvasRenderingContext2D;
  const x = scaleOf(window, width);
  const fill = (name: string, left: number, top: number, w: number, h: number) => {
    g.fillStyle = colour(name);
    g.fillRect(left, top, w, h);
  };
  const text = (name: string, words: string, left: number, middle: number, weight = 400) => {
    g.font = `${weight} 12px system-ui, sans-serif`;
    g.fillStyle = colour(name);
    g.fillText(visible(words), left, middle);
  };
  g.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  g.textBaseline = "middle";
  fill("surface", 0, 0, width, height);

  const rough = ((window.to - window.from) * 90) / (width - gutter);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((n) => n * power >= rough) ?? 10);
  for (let tick = Math.ceil(window.from / step); tick * step <= window.to; tick++) {
    const seconds = ((tick * step) / 1000).toFixed(Math.max(3 - Math.floor(Math.log10(step)), 0));
    fill("faint", Math.round(x(tick * step)), 0, 1, height);
    text("muted", `${seconds} s`, x(tick * step) + 5, axisHeight / 2);
  }

  const { tops, bottom } = measure(model);
  for (const [i, lane] of model.lanes.entries()) {
    for (const [r, row] of lane.rows.entries()) {
      const top = (tops[i] as number) + r * rowHeight;
      // Spans that fall on pixels already painted are skipped, so a frame costs about its width.
      let painted = 0;
      for (const span of row) {
        const [start, end] = extent(span, x);
        if (start > width) break;
        if (end < gutter || (end < painted + 1 && span.end > span.start)) continue;
        const left = Math.max(start, gutter);
        const w = Math.min(end, width) - left;
        painted = end;
        if (span.end === span.start) {
          g.globalAlpha = 0.35;
          fill(span.colour, left, top, 1, height - top);
          g.globalAlpha = 1;
        }
        fill(span.colour, left, top + 1, w, rowHeight - 2);
        if (w < 24) continue;
        g.save();
        g.beginPath();
        g.rect(left, top, w - 3, rowHeight);
        g.clip();
        text("surface", span.label.slice(0, w / 4), left + 5, top + rowHeight / 2 + 1, 500);
        g.restore();
      }
    }
  }

  for (const [i, key] of charts(model).entries()) {
    const floor = bottom + (i + 1) * chartHeight;
    const total = model.spending.at(-1)?.[key] as number;
    const clamp = (time: number) => Math.min(Math.max(x(time), 0), width);
    const line = new Path2D(`M0 ${floor}`);
    let y = floor;
    for (const point of model.spending) {
      line.lineTo(clamp(point.time), y);
      y = floor - (point[key] / total) * (chartHeight - 12);
      line.lineTo(clamp(point.time), y);
    }
    line.lineTo(width, y);
    g.strokeStyle = g.fillStyle = colour(key === "tokens" ? "model" : "process");
    g.stroke(line);
    line.lineTo(width, floor);
    g.globalAlpha = 0.15;
    g.fill(line);
    g.globalAlpha = 1;
  }
  if (scene.at !== undefined) fill("brand", x(scene.at) - 1, 0, 2, height);

  fill("surface", 0, 0, gutter, height);
  fill("line", gutter - 1, 0, 1, height);
  for (const [i, lane] of model.lanes.entries()) {
    const top = (tops[i] as number) - padding;
    fill("line", 0, top, width, 1);
    text("muted", lane.name, 12, top + padding + rowHeight / 2);
    if (!lane.group) continue;
    fill("line", 0, top - groupHeight, width, 1);
    fill("faint", 0, top - groupHeight + 1, width, groupHeight - 1);
    text("text", lane.group, 12, top - groupHeight / 2 + 1, 600);
  }
  for (const [i, key] of charts(model).entries()) {
    const top = bottom + i * chartHeight;
    const spent = model.spending.findLast((point) => point.time <= window.to)?.[key] ?? 0;
    fill("line", 0, top, width, 1);
    text("muted", key === "tokens" ? "Tokens" : "Cost", 12, top + 18);
    text("text", key === "tokens" ? number(spent) : dollars(spent), 12, top + 36, 600);
  }
  fill("line", 0, height - 1, width, 1);
}
