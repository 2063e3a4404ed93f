/** A stretch of time, in milliseconds from the run's start. */
export interface Interval {
  start: number;
  end: number;
}

/** What a span stands for. It sets the span's colour, and its entry in the legend. */
export type Kind = keyof typeof kinds;

/** Each kind's CSS colour variable, and its name in the legend. */
export const kinds = {
  model: ["model", "Model"],
  failed: ["critical", "Failed requests"],
  unanswered: ["model", "No reply"],
  running: ["call", "Calls running"],
  waiting: ["call", "Calls waiting"],
  untimed: ["call", "Running time unknown"],
  prompt: ["idle", "Waiting for a prompt"],
  retry: ["medium", "Waiting to retry"],
  lock: ["medium", "Waiting for a lock"],
  process: ["process", "Processes"],
  housekeeping: ["idle", "Housekeeping"],
  unexplained: ["medium", "Unexplained"],
  flag: ["medium", ""],
  more: ["text", ""],
} as const;

/** A bar or a flag on the timeline. */
export interface Span extends Interval {
  kind: Kind;
  /** A CSS colour variable, in place of its kind's. */
  colour?: string;
  /** When a call ran. For the rest of the span, it waited. */
  run?: Interval;
  /** When the model got the result of a call that went on running. */
  answered?: number;
  label: string;
  /** Its label on the chart, where there is little room. */
  brief?: string;
  /** How long it took, in words. */
  time: string;
  /** How long a call waited, in words. */
  waited?: string;
  notes: string[];
  /** An event to open beside the timeline, or a link to follow. */
  opens: number | string;
}

export const byStart = (a: Interval, b: Interval) => a.start - b.start;

/** Merges the intervals that overlap. Each result has the number that it stands for. */
export function merge(intervals: Interval[]): (Interval & { merged: number })[] {
  const all: (Interval & { merged: number })[] = [];
  for (const { start, end } of intervals.toSorted(byStart)) {
    const last = all.at(-1);
    if (last && start < last.end) [last.end, last.merged] = [Math.max(last.end, end), last.merged + 1];
    else all.push({ start, end, merged: 1 });
  }
  return all;
}

export const sumOf = (intervals: Interval[]) => intervals.reduce((sum, { start, end }) => sum + end - start, 0);

/** Returns the time that the intervals cover, counting overlaps once. */
export const covered = (intervals: Interval[]) => sumOf(merge(intervals));

/** Returns a function that counts how many of intervals overlap one of them. None may be empty. */
export function overlapCounter(intervals: Interval[]): (one: Interval) => number {
  const starts = Float64Array.from(intervals, ({ start }) => start).sort();
  const ends = Float64Array.from(intervals, ({ end }) => end).sort();
  return ({ start, end }) => countWhile(starts, (t) => t < end) - countWhile(ends, (t) => t <= start) - 1;
}

/** Returns how many of the sorted times pass test, which must fail for all after the first that fails it. */
function countWhile(times: Float64Array, test: (time: number) => boolean): number {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(times[middle] as number)) low = middle + 1;
    else high = middle;
  }
  return low;
}
