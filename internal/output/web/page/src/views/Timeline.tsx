import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Mark, Process } from "../api";
import { Pending } from "../components/common";
import { useRunApi, type ViewProps } from "../data";
import { count, duration } from "../format";
import { type Params, replaceParams, to } from "../route";
import { boxOf, draw, gutter, heightOf, readPalette, spansAt, type TimeRange } from "../timeline/draw";
import { buildTimeline, type TimelineData } from "../timeline/lanes";
import type { Span } from "../timeline/span";
import { Caption, Legend, open, Switcher, Table } from "../timeline/text";

export function Timeline({ story, params }: ViewProps) {
  const processes = useRunApi<Process[]>(story, "processes");
  const marks = useRunApi<Mark[]>(story, "marks");
  const data = useMemo(
    () => processes.value && marks.value && buildTimeline(story, processes.value, marks.value),
    [story, processes.value, marks.value],
  );
  if (!data) return <Pending error={processes.error ?? marks.error} />;
  return params.as === "table" ? <Table data={data} params={params} /> : <Chart data={data} params={params} />;
}

/** Holds the visible range. It changes at once, and is written to the URL when it has stopped changing. */
function useVisibleRange(length: number, params: Params) {
  const [moved, setMoved] = useState<TimeRange>();
  const limit = length * 1.03; // room for a flag at the very end
  const fit = (from: number, span: number): TimeRange => {
    const size = Math.min(Math.max(span, 0.01), limit);
    const start = Math.min(Math.max(from, 0), limit - size);
    return { from: start, to: start + size };
  };
  const [from, to] = [Number(params.from), Number(params.to)];
  // A change of the URL overrides the last pan or zoom.
  useEffect(() => setMoved(undefined), [params.from, params.to]);
  useEffect(() => {
    if (!moved) return;
    const isWhole = moved.to - moved.from >= limit;
    const bounds = { from: isWhole ? "" : moved.from.toFixed(3), to: isWhole ? "" : moved.to.toFixed(3) };
    const timer = setTimeout(() => replaceParams(bounds), 300);
    return () => clearTimeout(timer);
  }, [moved, limit]);
  const linked = to > from ? fit(from, to - from) : fit(0, limit);
  const move = (change: (from: number, span: number) => [number, number]) =>
    setMoved((old = linked) => fit(...change(old.from, old.to - old.from)));
  return {
    range: moved ?? linked,
    /** by and around are fractions of the visible range. */
    pan: (by: number) => move((from, span) => [from + by * span, span]),
    /** Zooms in on spans that overlap, which are in order of time. */
    part: (spans: Span[]) => {
      const extent = (spans.at(-1) as Span).end - (spans[0] as Span).start;
      const shortest = spans.reduce((a, b) => (b.end - b.start < a.end - a.start ? b : a));
      move((_, span) => {
        const size = Math.min(3 * extent, span / 4);
        return [shortest.start - size / 2, size];
      });
    },
    zoom: (factor: number, around = 0.5) => move((from, span) => [from + around * span * (1 - factor), span * factor]),
  };
}

/** Holds the span that the keyboard has selected. Stepping starts in the visible range, and pans when it leaves it. */
function useCursor(data: TimelineData, { from, to }: TimeRange, pan: (by: number) => void) {
  const [index, setIndex] = useState<number>();
  const spans = useMemo(() => data.lanes.flatMap((lane) => lane.rows.flat()).sort((a, b) => a.start - b.start), [data]);
  const step = (by: 1 | -1) => {
    const first = () => (by > 0 ? spans.findIndex((s) => s.start >= from) : spans.findLastIndex((s) => s.start <= to));
    const next = index === undefined ? first() : index + by;
    const span = spans[next];
    if (!span) return;
    setIndex(next);
    if (span.start < from || span.start > to) pan((span.start - from) / (to - from) - 0.5);
  };
  return { picked: spans[index ?? -1], step, leave: () => setIndex(undefined) };
}

function Chart({ data, params }: { data: TimelineData; params: Params }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const drag = useRef<{ x: number; moved: boolean }>(undefined);
  const { range, pan, zoom, part } = useVisibleRange(data.length, params);
  const [metrics, setMetrics] = useState<{ width: number; colour(name: string): string }>();
  const [hover, setHover] = useState<{ spans: Span[]; x: number; y: number }>();
  const [hidden, setHidden] = useState(0);
  const width = metrics?.width ?? 0;
  const { picked, step, leave } = useCursor(data, range, pan);
  const outline = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (picked) outline.current?.scrollIntoView({ block: "nearest" });
  }, [picked]);
  const box = picked && boxOf(data, range, width, picked);

  useLayoutEffect(() => {
    const element = canvas.current as HTMLCanvasElement;
    const update = () => setMetrics({ width: element.clientWidth, colour: readPalette(element) });
    const observer = new ResizeObserver(update);
    const listening = new AbortController();
    observer.observe(element);
    addEventListener("themechange", update, listening);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update, listening);
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, []);
  const { from, to: until } = range;
  useLayoutEffect(() => {
    const at = params.at ? Number(params.at) : undefined;
    if (canvas.current && metrics && metrics.width > gutter)
      setHidden(draw(canvas.current, { data, range: { from, to: until }, at, ...metrics }));
  }, [data, from, until, metrics, params.at]);

  const showAll = () => zoom(1e12);
  const keys: Record<string, () => void> = {
    w: () => zoom(0.7),
    s: () => zoom(1 / 0.7),
    a: () => pan(-0.15),
    d: () => pan(0.15),
    0: showAll,
    j: () => step(1),
    k: () => step(-1),
    Enter: () => open(picked),
  };
  const aliases: Record<string, string> = {
    ArrowUp: "w",
    "+": "w",
    ArrowDown: "s",
    "-": "s",
    ArrowLeft: "a",
    ArrowRight: "d",
  };
  return (
    <section class="view">
      <div class="toolbar">
        <Switcher params={params} />
        <button type="button" onClick={keys.w} aria-label="Zoom in">
          +
        </button>
        <button type="button" onClick={keys.s} aria-label="Zoom out">
          −
        </button>
        <button type="button" onClick={showAll}>
          Whole run
        </button>
        <a href={to("log", { since: `${from.toFixed(3)}ms`, until: `${until.toFixed(3)}ms` })}>
          Events in these {duration(Math.min(until, data.length) - from)}
        </a>
        <span class="muted wide-only">Scroll or use the arrow keys to zoom and move; j and k step through it.</span>
      </div>
      <Legend data={data} />
      <div class="scroll lanes">
        <canvas
          ref={canvas}
          class={hover ? "timeline pointing" : "timeline"}
          style={{ height: `${heightOf(data)}px` }}
          tabIndex={0}
          aria-label="Timeline. The arrow keys zoom and move it, j and k step through it, and Enter opens. The link Table shows it as text."
          onBlur={leave}
          onKeyDown={(e) => {
            const action = keys[aliases[e.key] ?? e.key];
            if (!action || e.ctrlKey || e.metaKey || e.altKey) return;
            e.preventDefault();
            action();
          }}
          onWheel={(e) => {
            if (e.offsetX < gutter) return; // over the names, the wheel scrolls the lanes
            e.preventDefault();
            setHover(undefined);
            if (Math.abs(e.deltaX) > Math.abs(e.deltaY)) pan(e.deltaX / width);
            else zoom(Math.exp(e.deltaY / 400), (e.offsetX - gutter) / (width - gutter));
          }}
          onPointerDown={(e) => {
            drag.current = { x: e.clientX, moved: false };
            e.currentTarget.setPointerCapture(e.pointerId);
          }}
          onPointerMove={(e) => {
            const held = e.buttons ? drag.current : undefined;
            if (held && (held.moved || Math.abs(e.clientX - held.x) > 3)) {
              pan((held.x - e.clientX) / (width - gutter));
              drag.current = { x: e.clientX, moved: true };
            }
            const spans = held ? [] : spansAt(data, range, width, e.offsetX, e.offsetY);
            setHover(spans.length > 0 ? { spans, x: e.clientX, y: e.clientY } : undefined);
          }}
          onPointerLeave={() => setHover(undefined)}
          onClick={(e) => {
            const spans = drag.current?.moved ? [] : spansAt(data, range, width, e.offsetX, e.offsetY);
            if (spans.length > 1) part(spans);
            else open(spans[0]);
            setHover(undefined);
          }}
        />
        {box && (
          <div
            ref={outline}
            class="picked"
            style={{ left: `${box.left}px`, top: `${box.top}px`, width: `${box.width}px`, height: `${box.height}px` }}
          />
        )}
      </div>
      {hidden > 0 && (
        <p class="footnote overlap">
          <span class="swatch" /> At this zoom, other bars cover {count(hidden, "short one")}. Zoom in at the marks, or
          see the table.
        </p>
      )}
      <p class="caption" role="status">
        {picked && <Caption span={picked} />}
      </p>
      {hover && <Tooltip {...hover} />}
    </section>
  );
}

function Tooltip({ spans, x, y }: { spans: Span[]; x: number; y: number }) {
  const left = `${Math.max(Math.min(x, innerWidth - 340), 0)}px`;
  const side = y < innerHeight / 2 ? { top: `${y + 18}px` } : { bottom: `${innerHeight - y + 12}px` };
  return (
    <div class="card tip" style={{ left, ...side }}>
      {spans.length > 1 && <p class="warn">{count(spans.length, "bar")} overlap here. Click to zoom in.</p>}
      {spans.slice(0, 3).map((span) => (
        <p key={span.opens}>
          <Caption span={span} />
        </p>
      ))}
    </div>
  );
}
