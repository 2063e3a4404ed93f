import { dollars, number, visible } from "../format";
import type { TimelineData } from "./lanes";
import { type Interval, kinds, type Span } from "./span";

/** The visible part of the run, in milliseconds from its start. */
export interface TimeRange {
  from: number;
  to: number;
}

/** The width of the lanes' names. */
export const gutter = 84;
const [axisHeight, rowHeight, groupHeight, padding, chartHeight] = [28, 22, 26, 6, 64];
const [flagWidth, minBarWidth] = [26, 2];

/** Returns the top of each lane's rows, and the bottom of the last lane. */
function measure(data: TimelineData) {
  let y = axisHeight;
  const tops = data.lanes.map((lane) => {
    const top = y + (lane.isFirst && lane.agent ? groupHeight : 0) + padding;
    y = top + lane.rows.length * rowHeight + padding;
    return top;
  });
  return { tops, bottom: y };
}

/** Returns the running totals that get a chart: those that are not zero. */
const charts = (data: TimelineData) => (["tokens", "usd"] as const).filter((key) => data.spending.at(-1)?.[key]);

export const heightOf = (data: TimelineData) => measure(data).bottom + charts(data).length * chartHeight + 1;

const scaleOf =
  ({ from, to }: TimeRange, width: number) =>
  (time: number) =>
    gutter + ((time - from) / (to - from)) * (width - gutter);

type Scale = (time: number) => number;

/** Returns where a span, or a part of one, is drawn. */
function extent(span: Interval & Partial<Span>, x: Scale): [left: number, right: number] {
  const left = x(span.start);
  return [left, span.kind === "flag" ? left + flagWidth : Math.max(x(span.end) - 1, left + minBarWidth)];
}

/** Returns the spans at a point. There are several where bars are too narrow to tell apart. */
export function spansAt(data: TimelineData, range: TimeRange, width: number, px: number, py: number): Span[] {
  const { tops } = measure(data);
  const lane = tops.findLastIndex((top) => top <= py);
  const x = scaleOf(range, width);
  const row = px < gutter ? [] : data.lanes[lane]?.rows[Math.floor((py - (tops[lane] ?? 0)) / rowHeight)];
  const within = (slack: number) =>
    (row ?? []).filter((span) => {
      const [left, right] = extent(span, x);
      return px >= left - slack && px <= right + slack;
    });
  const exact = within(0.5);
  return exact.length > 0 ? exact : within(3);
}

/** A span with its pixels, and the number of later spans that fall on those too. */
interface Bar {
  span: Span;
  left: number;
  right: number;
  hides: number;
}

/** Returns the bars to draw for a row. There is at most one for each pixel, which bounds a frame's cost. */
function barsOf(row: Span[], x: Scale, width: number): Bar[] {
  const bars: Bar[] = [];
  for (const span of row) {
    const [left, right] = extent(span, x);
    if (left > width) break;
    if (right < gutter) continue;
    const last = bars.at(-1);
    if (last && (span.kind === "flag" ? left < last.right : right < last.right + 1)) last.hides++;
    else bars.push({ span, left: Math.max(left, last?.right ?? gutter), right: Math.min(right, width), hides: 0 });
  }
  return bars;
}

/** Returns the box, in pixels, of the visible part of a span. */
export function boxOf(data: TimelineData, range: TimeRange, width: number, span: Span) {
  const lane = data.lanes.findIndex(({ rows }) => rows.some((row) => row.includes(span)));
  const row = data.lanes[lane]?.rows.findIndex((row) => row.includes(span)) ?? 0;
  const [left, right] = extent(span, scaleOf(range, width)).map((x) => Math.min(Math.max(x, gutter), width)) as [
    number,
    number,
  ];
  return { left, top: (measure(data).tops[lane] ?? 0) + row * rowHeight, width: right - left, height: rowHeight };
}

/** Returns a function that resolves the page's CSS colour variables, which a canvas cannot use by name. */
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

const font = (weight: number) => `${weight} 12px system-ui, sans-serif`;

/** Returns as much of a span's label and time as fits in room pixels. It never cuts the time, which would change it. */
function fitLabel(g: CanvasRenderingContext2D, span: Span, room: number): string | undefined {
  const [minLength, maxLength] = [9, 60];
  if (room < 20) return;
  const name = [...visible((span.brief || span.label).slice(0, 4 * maxLength))];
  for (const suffix of span.time ? [` · ${span.time}`, ""] : [""]) {
    // Beside the time, a label must keep enough to tell it from the next.
    const shortest = Math.min(name.length, suffix ? 2 * minLength : minLength);
    for (let length = Math.min(name.length, maxLength); length >= shortest; ) {
      const words = `${name.slice(0, length).join("")}${length < name.length ? "…" : ""}${suffix}`;
      const excess = g.measureText(words).width - room;
      if (excess <= 0) return words;
      length -= Math.ceil(excess / 9);
    }
  }
}

interface DrawOptions {
  data: TimelineData;
  range: TimeRange;
  width: number;
  colour(name: string): string;
  /** A time to mark with a vertical line. */
  at?: number;
}

/** Draws the timeline. It returns how many spans it left out, as they fall on the pixels of others. */
export function draw(canvas: HTMLCanvasElement, options: DrawOptions): number {
  const { data, range, width, colour } = options;
  const height = heightOf(data);
  const size = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)] as const;
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const g = canvas.getContext("2d") as CanvasRenderingContext2D;
  const x = scaleOf(range, width);
  const fill = (name: string, left: number, top: number, w: number, h: number) => {
    g.fillStyle = colour(name);
    g.fillRect(left, top, w, h);
  };
  const text = (name: string, words: string, left: number, middle: number, weight = 400) => {
    g.font = font(weight);
    g.fillStyle = colour(name);
    g.fillText(visible(words), left, middle);
  };
  g.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  g.textBaseline = "middle";
  fill("surface", 0, 0, width, height);

  const minStep = ((range.to - range.from) * 90) / (width - gutter);
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = power * ([1, 2, 5].find((n) => n * power >= minStep) ?? 10);
  for (let tick = Math.ceil(range.from / step); tick * step <= range.to; tick++) {
    const seconds = ((tick * step) / 1000).toFixed(Math.max(3 - Math.floor(Math.log10(step)), 0));
    fill("faint", Math.round(x(tick * step)), 0, 1, height);
    text("muted", `${seconds} s`, x(tick * step) + 5, axisHeight / 2);
  }

  /** Draws a bar. Its label may reach as far as limit. */
  const drawBar = ({ span, left, right, hides }: Bar, top: number, limit: number) => {
    const tone = span.colour ?? kinds[span.kind][0];
    const clamp = (px: number) => Math.min(Math.max(px, left), right);
    let [from, until] = [left, right]; // of its solid part
    if (span.run || span.kind === "waiting") {
      [from, until] = span.run ? (extent(span.run, x).map(clamp) as [number, number]) : [left, left];
      if (span.run && until === right && right < width) from = clamp(Math.min(from, right - minBarWidth));
      g.globalAlpha = 0.45;
      fill(tone, left, top + rowHeight - 3, right - left, 2);
      if (left > gutter) fill(tone, left, top + rowHeight - 7, 1, 4);
    } else if (span.kind === "flag") {
      g.globalAlpha = 0.35;
      fill(tone, left, top, 1, height - top);
    } else if (span.kind === "untimed" || span.kind === "unanswered" || span.kind === "more") {
      until = left;
      g.strokeStyle = colour(tone);
      g.setLineDash(span.kind === "more" ? [] : [3, 3]);
      g.strokeRect(left + 0.5, top + 1.5, right - left - 1, rowHeight - 3);
      g.setLineDash([]);
    }
    if (span.answered !== undefined) {
      const answered = Math.min(Math.max(x(span.answered), from + minBarWidth), until);
      g.globalAlpha = 0.25;
      fill(tone, answered, top + 1, until - answered, rowHeight - 2);
      until = answered;
    }
    g.globalAlpha = 1;
    fill(tone, from, top + 1, until - from, rowHeight - 2);
    if (hides > 0) fill("brand", Math.max(right - 3, left), top - 1, 3, 6);

    const middle = top + rowHeight / 2;
    if (span.kind === "flag") {
      g.fillStyle = colour("surface");
      if (right - left > flagWidth - 1) g.fillText(span.label, left + 4, middle, flagWidth - 6);
      return;
    }
    // The label goes where most of it fits: inside the bar, after it, or over the wait before it.
    const isMinor = span.kind === "housekeeping";
    const [inside, after, before] = [until - from, isMinor ? 0 : limit - until, from - left];
    const words = fitLabel(g, span, Math.max(inside, after, before) - 10);
    if (!words) return;
    const needed = g.measureText(words).width + 10;
    if (inside >= needed) text("surface", words, from + 5, middle, 500);
    else text("text", words, (after >= needed ? until : from - needed) + 5, middle, 500);
  };

  const { tops, bottom } = measure(data);
  let hidden = 0;
  g.font = font(500);
  for (const [i, lane] of data.lanes.entries()) {
    for (const [r, row] of lane.rows.entries()) {
      const bars = barsOf(row, x, width);
      for (const [b, bar] of bars.entries()) {
        drawBar(bar, (tops[i] as number) + r * rowHeight, bars[b + 1]?.left ?? width);
        hidden += bar.hides;
      }
    }
  }

  for (const [i, key] of charts(data).entries()) {
    const floor = bottom + (i + 1) * chartHeight;
    const total = data.spending.at(-1)?.[key] as number;
    const clamp = (time: number) => Math.min(Math.max(x(time), 0), width);
    const line = new Path2D(`M0 ${floor}`);
    let y = floor;
    for (const point of data.spending) {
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
  if (options.at !== undefined) fill("brand", x(options.at) - 1, 0, 2, height);

  fill("surface", 0, 0, gutter, height);
  fill("line", gutter - 1, 0, 1, height);
  for (const [i, lane] of data.lanes.entries()) {
    const top = (tops[i] as number) - padding;
    fill("line", 0, top, width, 1);
    text("muted", lane.name, 12, top + padding + rowHeight / 2);
    if (!lane.isFirst || !lane.agent) continue;
    fill("line", 0, top - groupHeight, width, 1);
    fill("faint", 0, top - groupHeight + 1, width, groupHeight - 1);
    text("text", lane.agent, 12, top - groupHeight / 2 + 1, 600);
  }
  for (const [i, key] of charts(data).entries()) {
    const top = bottom + i * chartHeight;
    const last = data.spending.findLast((point) => point.time <= range.to);
    const spent = last?.[key] ?? 0;
    fill("line", 0, top, width, 1);
    text("muted", key === "tokens" ? "Tokens" : "Cost", 12, top + 18);
    text("text", key === "tokens" ? number(spent) : dollars(spent, last?.estimated), 12, top + 36, 600);
  }
  fill("line", 0, height - 1, width, 1);
  return hidden;
}
