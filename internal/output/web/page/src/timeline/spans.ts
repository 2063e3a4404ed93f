// This file turns each part of a run into spans, and words their figures.

import type { Call, Mark, Process, Story, Turn } from "../api";
import { oneLine } from "../components/VirtualList";
import { cost, count, duration, ending, millis, number } from "../format";
import { to } from "../route";
import { type Interval, overlapCounter, type Span } from "./span";

/** Places times within one run. What has no end lasts until the run's last event. */
export class Clock {
  readonly origin: number;
  readonly length: number;
  readonly isLive: boolean;
  /** For each turn, the start of the first one that follows it. By then, its agent no longer waits for it or its calls. */
  readonly movedOn: Map<number | undefined, string>;

  constructor(story: Story) {
    this.origin = millis(story.start);
    this.length = Math.max(millis(story.end) - this.origin, 1);
    this.isLive = story.state === "live";
    this.movedOn = new Map(story.turns.toReversed().map((turn) => [turn.follows ?? 0, turn.start]));
  }

  at = (time: string) => millis(time) - this.origin;

  during(from: string, until?: string): Interval {
    const start = this.at(from);
    return { start, end: Math.max(until ? this.at(until) : this.length, start) };
  }

  /** Words the length of an interval. Unless both its ends are known, that is only a lower bound. */
  took = ({ start, end }: Interval, isExact: unknown) => `${isExact ? "" : "at least "}${duration(end - start)}`;
}

const present = (...notes: (string | false | 0 | undefined)[]) => notes.filter(Boolean) as string[];

export function turnSpan(turn: Turn, clock: Clock): Span {
  const next = clock.movedOn.get(turn.turn);
  const interval = clock.during(turn.start, turn.end ?? next);
  const isLost = !turn.end && (next !== undefined || !clock.isLive);
  const { input, output, cache_read: cached } = turn.usage;
  return {
    ...interval,
    kind: isLost ? "unanswered" : turn.error ? "failed" : "model",
    label: `turn ${turn.turn}${turn.error ? ", failed" : turn.retry_of ? ", retry" : ""}`,
    time: isLost ? "time unknown" : clock.took(interval, turn.end),
    notes: present(
      turn.error,
      turn.retry_of && `repeats turn ${turn.retry_of}`,
      !turn.end && (isLost ? "no reply was recorded" : "no reply yet"),
      turn.thinking && "includes thinking",
      turn.aside && "side request",
      input + output > 0 && `${number(input)} in${cached ? ` (${number(cached)} cached)` : ""}, ${number(output)} out`,
      cost(turn.usage),
      turn.model,
    ),
    opens: to("story", { turn: turn.turn }),
  };
}

/** Returns the wait before a turn, if it was for the user or to retry. It follows the turn before, which made calls. */
export function waitBefore(turn: Turn, before: Turn | undefined, calls: Call[], clock: Clock): Span | undefined {
  if (!before?.end || !(turn.retry_of || (turn.prompt && !before.aside))) return;
  // A prompt can come with the results of calls, and the agent was not idle while those ran.
  const ran = calls.filter((call) => call.run_end && !call.background);
  const end = clock.at(turn.start);
  const start = ran.reduce((t, call) => Math.max(t, clock.during(call.start, call.run_end).end), clock.at(before.end));
  if (end <= start) return;
  const wait = { start, end, time: duration(end - start), opens: turn.seq };
  return turn.retry_of
    ? { ...wait, kind: "retry", label: `to retry turn ${before.turn}`, notes: present(before.error) }
    : { ...wait, kind: "prompt", label: "for a prompt", notes: present(turn.prompt) };
}

function callSpan(call: Call, clock: Clock): Span {
  const until = call.end ?? clock.movedOn.get(call.turn);
  const isPending = !until && clock.isLive;
  const { start, end } = clock.during(call.start, until ?? (isPending ? undefined : call.run_end));
  const span = {
    start,
    end,
    label: `${call.name} ${oneLine(call.request.slice(0, 200))}`,
    brief: call.command && oneLine(call.request.slice(0, 200)),
    notes: present(call.status, `turn ${call.turn}`),
    opens: to("story", { call: call.id }),
  };
  if (!call.run_start) {
    if (isPending)
      return { ...span, kind: "waiting", time: "not seen to start", waited: `waited ${clock.took(span, false)}` };
    const reason = `no action was recorded${call.end ? ` in the ${duration(end - start)} until its result` : ""}`;
    return { ...span, kind: "untimed", time: "time unknown", notes: [reason, ...span.notes] };
  }
  const run = clock.during(call.run_start, call.run_end);
  const [before, after] = [Math.max(run.start - start, 0), Math.max(end - run.end, 0)];
  // A call without a process is timed by its first and last actions, so it may have run for longer.
  const isExact = Boolean(call.procs?.length);
  const isInstant = call.run_end === call.run_start;
  return {
    ...span,
    start: Math.min(start, run.start),
    end: Math.max(end, run.end),
    kind: "running",
    run,
    answered: run.end > end ? end : undefined,
    time: isInstant ? "time unknown" : `ran ${clock.took(run, isExact && call.run_end)}`,
    waited: `waited ${isExact ? "" : "at most "}${duration(before + after)}`,
    notes: present(
      ...span.notes,
      isExact && after > 0 && `${duration(before)} before it ran, ${duration(after)} after`,
      !isExact && (isInstant ? "only one action was recorded" : "timed from its first action to its last"),
    ),
  };
}

/** Returns the part of a span's running time for which its agent waited. It is empty for other spans than calls. */
export function foreground({ run, answered = Infinity }: Span): Interval[] {
  return run && Math.min(run.end, answered) > run.start ? [{ start: run.start, end: Math.min(run.end, answered) }] : [];
}

/** Returns the spans of one agent's calls. */
export function callSpans(calls: Call[], clock: Clock): Span[] {
  const spans = calls.map((call) => callSpan(call, clock));
  const overlapping = overlapCounter(spans.flatMap(foreground));
  for (const span of spans)
    for (const others of foreground(span).map(overlapping))
      if (others > 0) span.notes.unshift(`overlaps ${count(others, "other call")}`);
  return spans;
}

export function processSpan(p: Process, clock: Clock): Span {
  const interval = clock.during(p.start, p.end);
  const { name, args = "", seq } = p.shell ?? p;
  const kind = p.cause === "harness" ? "housekeeping" : p.cause === "unexplained" ? "unexplained" : "process";
  return {
    ...interval,
    kind,
    label: `${name}${p.forked ? ", forked" : ""} ${oneLine(args)}`.trim(),
    brief: oneLine(/^-c … (.*)/s.exec(args)?.[1]),
    time: clock.took(interval, p.end),
    notes: present(
      p.exit && ending(p.exit, p.signal),
      !p.end && (clock.isLive ? "running" : "no exit was recorded"),
      kind !== "process" && kind,
      p.before && `ran ${[...p.before, p.name].join(" → ")}`,
    ),
    opens: seq,
  };
}

export function markSpan(mark: Mark, story: Story, clock: Clock): Span {
  const span = { ...clock.during(mark.start, mark.end), label: mark.label, time: "", notes: [], opens: mark.seq };
  if (mark.type === "wait") return { ...span, kind: "lock", time: duration(span.end - span.start) };
  const finding = mark.type === "finding" && story.findings.find((f) => f.id === mark.label);
  if (!finding) return { ...span, kind: "flag", label: "?", notes: [mark.label] };
  const opens = to("findings", { id: finding.id });
  return { ...span, kind: "flag", colour: finding.severity, notes: [finding.severity, finding.title], opens };
}
