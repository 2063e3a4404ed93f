import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Mark, Process } from "../api";
import { useRunRoute, type ViewProps } from "../data";
import { duration } from "../format";
import { Pending } from "../components/common";
import { type Params, replaceParams, to, toEvent } from "../route";
import { boxOf, draw, gutter, heightOf, readPalette, spanAt, type Window } from "../timeline/draw";
import { buildModel, type Model, type Span } from "../timeline/lanes";

export function Timeline({ story, params }: ViewProps) {
  const processes = useRunRoute<Process[]>(story, "processes");
  const marks = useRunRoute<Mark[]>(story, "marks");
  const model = useMemo(
    () => processes.value && marks.value && buildModel(story, processes.value, marks.value),
    [story, processes.value, marks.value],
  );
  return model ? <Chart model={model} params={params} /> : <Pending error={processes.error ?? marks.error} />;
}

/** The window on show. It moves at once, and reaches the URL when it rests. */
function useWindow(length: number, params: Params) {
  const [moved, setMoved] = useState<Window>();
  const limit = length * 1.03; // room for a flag at the very end
  const fit = (from: number, span: number): Window => {
    const size = Math.min(Math.max(span, 0.01), limit);
    const start = Math.min(Math.max(from, 0), limit - size);
    return { from: start, to: start + size };
  };
  const [from, to] = [Number(params.from), Number(params.to)];
  // A new URL takes over from the last movement.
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
    window: moved ?? linked,
    /** Both take fractions of the window's width. */
    pan: (by: number) => move((from, span) => [from + by * span, span]),
    zoom: (factor: number, around = 0.5) => move((from, span) => [from + around * span * (1 - factor), span * factor]),
  };
}

/** The span that the keyboard is on. Stepping starts at the window, and moves it along. */
function useCursor(model: Model, { from, to }: Window, pan: (by: number) => void) {
  const [place, setPlace] = useState<number>();
  const spans = useMemo(
    () => model.lanes.flatMap((lane) => lane.rows.flat()).sort((a, b) => a.start - b.start),
    [model],
  );
  const step = (by: 1 | -1) => {
    const first = () => (by > 0 ? spans.findIndex((s) => s.start >= from) : spans.findLastIndex((s) => s.start <= to));
    const next = place === undefined ? first() : place + by;
    const span = spans[next];
    if (!span) return;
    setPlace(next);
    if (span.start < from || span.start > to) pan((span.start - from) / (to - from) - 0.5);
  };
  return { picked: spans[place ?? -1], step, leave: () => setPlace(undefined) };
}

function open(span?: Span) {
  if (span) location.assign(typeof span.opens === "number" ? toEvent(span.opens) : span.opens);
}

function Caption({ span }: { span: Span }) {
  return (
    <>
      <strong>{span.label}</strong> {span.end > span.start && duration(span.end - span.start)}{" "}
      <span class="muted">{span.detail.slice(0, 300)}</span>
    </>
  );
}

function Chart({ model, params }: { model: Model; params: Params }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const drag = useRef<{ x: number; moved: boolean }>(undefined);
  const { window, pan, zoom } = useWindow(model.length, params);
  const [look, setLook] = useState<{ width: number; colour(name: string): string }>();
  const [hover, setHover] = useState<{ span: Span; x: number; y: number }>();
  const width = look?.width ?? 0;
  const { picked, step, leave } = useCursor(model, window, pan);
  const outline = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (picked) outline.current?.scrollIntoView({ block: "nearest" });
  }, [picked]);
  const box = picked && boxOf(model, window, width, picked);

  useLayoutEffect(() => {
    const element = canvas.current as HTMLCanvasElement;
    const update = () => setLook({ width: element.clientWidth, colour: readPalette(element) });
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
  const { from, to: until } = window;
  useLayoutEffect(() => {
    const at = params.at ? Number(params.at) : undefined;
    if (canvas.current && look && look.width > gutter)
      draw(canvas.current, { model, window: { from, to: until }, at, ...look });
  }, [model, from, until, look, params.at]);

  const whole = () => zoom(1e12);
  const keys: Record<string, () => void> = {
    w: () => zoom(0.7),
    s: () => zoom(1 / 0.7),
    a: () => pan(-0.15),
    d: () => pan(0.15),
    0: whole,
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
        <button type="button" onClick={keys.w} aria-label="Zoom in">
          +
        </button>
        <button type="button" onClick={keys.s} aria-label="Zoom out">
          −
        </button>
        <button type="button" onClick={whole}>
          Whole run
        </button>
        <a href={to("log", { since: `${from.toFixed(3)}ms`, until: `${until.toFixed(3)}ms` })}>
          Events in these {duration(Math.min(until, model.length) - from)}
        </a>
        <span class="muted roomy">
          Scroll or use the arrow keys to zoom and move; j and k step through it. Grey processes are housekeeping.
        </span>
      </div>
      <div class="scroll lanes">
        <canvas
          ref={canvas}
          class={hover ? "timeline pointing" : "timeline"}
          style={{ height: `${heightOf(model)}px` }}
          tabIndex={0}
          aria-label="Timeline. The arrow keys zoom and move it, j and k step through it, and Enter opens."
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
            const span = held ? undefined : spanAt(model, window, width, e.offsetX, e.offsetY);
            setHover(span && { span, x: e.clientX, y: e.clientY });
          }}
          onPointerLeave={() => setHover(undefined)}
          onClick={(e) => {
            if (!drag.current?.moved) open(spanAt(model, window, width, e.offsetX, e.offsetY));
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
      <p class="caption clip" role="status">
        {picked && <Caption span={picked} />}
      </p>
      {hover && (
        <div
          class="card tip"
          style={{ left: `${Math.max(Math.min(hover.x, innerWidth - 340), 0)}px`, top: `${hover.y + 18}px` }}
        >
          <Caption span={hover.span} />
        </div>
      )}
    </section>
  );
}
