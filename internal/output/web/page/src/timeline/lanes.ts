import type { Mark, Process, Story } from "../api";
import { count, duration } from "../format";
import { to } from "../route";
import { byStart, covered, type Kind, kinds, merge, type Span, sumOf } from "./span";
import { Clock, callSpans, foreground, markSpan, processSpan, turnSpan, waitBefore } from "./spans";

export interface Lane {
  agent?: string;
  name: string;
  spans: Span[];
  /** The spans of each row are in order of time. */
  rows: Span[][];
  /** Whether it is its agent's first lane. */
  isFirst?: boolean;
}

export interface Spending {
  time: number;
  tokens: number;
  usd: number;
  estimated: boolean;
}

export interface TimelineData {
  length: number;
  lanes: Lane[];
  /** The kinds of span that there are, each with its total in words. */
  legend: [Kind, string][];
  /** Running totals. */
  spending: Spending[];
}

/**
 * Puts spans that overlap, or come within clearance, on separate rows. Where they need more than maxRows, one more row
 * says how many are left over, and links to them in the table.
 */
function stack(name: string, spans: Span[], maxRows: number, clearance = 0): Lane {
  const rows: Span[][] = [];
  const left: Span[] = [];
  for (const span of spans.sort(byStart)) {
    const free = rows.find((row) => (row.at(-1) as Span).end + clearance <= span.start);
    if (free || rows.length === maxRows) (free ?? left).push(span);
    else rows.push([span]);
  }
  const more = merge(left.map(({ start, end }) => ({ start, end: end + clearance }))).map(
    ({ start, end, merged }): Span => ({
      start,
      end,
      kind: "more",
      label: `${count(merged, "more", "more")} overlapping`,
      time: "",
      notes: ["They do not fit in the rows above. The table lists them."],
      opens: to("timeline", { as: "table", lane: name, from: Math.floor(start), to: Math.floor(end) + 1 }),
    }),
  );
  return { name, spans, rows: more.length > 0 ? [...rows, more] : rows };
}

function groupBy<T, K>(items: T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

export function buildTimeline(story: Story, processes: Process[], marks: Mark[]): TimelineData {
  const clock = new Clock(story);
  const agents = new Set<string | undefined>(story.agents.map((agent) => agent.id));
  const first = story.agents[0]?.id;
  const byAgent = <T extends { agent?: string }>(items: T[]) =>
    groupBy(items, ({ agent }) => (agents.has(agent) ? agent : first));
  const marksOf = (type: Mark["type"], among = marks) =>
    among.filter((mark) => mark.type === type).map((mark) => markSpan(mark, story, clock));
  const own = {
    turns: byAgent(story.turns),
    calls: byAgent(story.calls),
    processes: byAgent(processes),
    marks: byAgent(marks),
  };
  const callsOfTurn = groupBy(story.calls, (call) => call.turn);
  // Browsers limit a canvas's height, so agents share the rows.
  const maxRows = Math.min(Math.max(Math.floor(96 / agents.size), 2), 16);

  const lanes = [
    stack("Findings", marksOf("finding"), 5, clock.length / 30),
    stack("Not seen", marksOf("gap"), 2, clock.length / 30),
  ].filter((lane) => lane.rows.length > 0);
  for (const agent of agents.add(first)) {
    const turns = own.turns.get(agent) ?? [];
    const waits = turns.flatMap(
      (turn) =>
        waitBefore(turn, story.turns[(turn.follows ?? 0) - 1], callsOfTurn.get(turn.follows) ?? [], clock) ?? [],
    );
    const spans = {
      Model: turns.map((turn) => turnSpan(turn, clock)),
      Calls: callSpans(own.calls.get(agent) ?? [], clock),
      Waits: waits.concat(marksOf("wait", own.marks.get(agent) ?? [])),
      Processes: (own.processes.get(agent) ?? []).map((p) => processSpan(p, clock)),
    };
    for (const [i, [name, list]] of Object.entries(spans)
      .filter(([, list]) => list.length > 0)
      .entries())
      lanes.push({ ...stack(name, list, maxRows), agent, isFirst: i === 0 });
  }
  return { length: clock.length, lanes, legend: legendOf(lanes), spending: spendingOf(story, clock) };
}

/** A total is time on the clock, in which spans that overlap count once. */
function legendOf(lanes: Lane[]): [Kind, string][] {
  const spans = groupBy(
    lanes.flatMap((lane) => lane.spans),
    (span) => span.kind,
  );
  const of = (kind: Kind) => spans.get(kind) ?? [];
  const timeOf = (intervals: { start: number; end: number }[]) => {
    const [once, added] = [duration(covered(intervals)), duration(sumOf(intervals))];
    return once === added ? once : `${once} (they overlap, and add up to ${added})`;
  };
  const running = of("running").flatMap(foreground);
  const busy = running.concat(of("untimed"));
  const open = of("running")
    .map(({ start, end, answered }) => ({ start, end: answered ?? end }))
    .concat(of("waiting"));
  const totals: Partial<Record<Kind, string>> = {
    running: timeOf(running),
    waiting: `${duration(Math.max(covered(open.concat(busy)) - covered(busy), 0))} with none running`,
    unanswered: count(of("unanswered").length, "request"),
    untimed: count(of("untimed").length, "call"),
  };
  for (const kind of ["model", "failed", "prompt", "retry", "lock"] as const) totals[kind] = timeOf(of(kind));
  return (Object.keys(kinds) as Kind[])
    .filter((kind) => kinds[kind][1] && (spans.has(kind) || (kind === "waiting" && spans.has("running"))))
    .map((kind) => [kind, totals[kind] ?? ""]);
}

function spendingOf(story: Story, clock: Clock): Spending[] {
  let [tokens, usd, estimated] = [0, 0, false];
  return story.turns
    .flatMap(({ end, usage }) => (end ? { time: clock.at(end), usage } : []))
    .sort((a, b) => a.time - b.time)
    .map(({ time, usage }) => {
      tokens += usage.input + usage.output;
      usd += usage.cost_usd ?? 0;
      estimated ||= usage.cost_estimated ?? false;
      return { time, tokens, usd, estimated };
    });
}
