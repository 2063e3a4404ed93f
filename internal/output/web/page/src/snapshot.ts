import type { Event, LogPage, Row, Story } from "./api";
import type { Source } from "./data";
import { fileCondition } from "./fileFilter";
import { millis } from "./format";
import type { Params } from "./route";

interface Snapshot {
  run: string;
  responses: Record<string, unknown>;
  rows: Row[];
  omission?: string;
}

/** Returns the Source of an exported file, whose data is JSON, gzipped and in base64. See export.go. */
export async function openSnapshot(base64: string): Promise<Source> {
  const bytes = Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const snapshot: Snapshot = await new Response(json).json();
  let last = { key: "", rows: snapshot.rows };

  function events({ offset, limit, from, ...filter }: Params): LogPage {
    const key = JSON.stringify(filter);
    if (key !== last.key) {
      const tests = conditions(filter, snapshot.responses);
      last = { key, rows: snapshot.rows.filter((row) => tests.every((test) => test(row.event))) };
    }
    const found = last.rows.findIndex((row) => row.event.seq >= Number(from ?? 0));
    const first = (found < 0 ? last.rows.length : found) + Number(offset ?? 0);
    const rows = last.rows.slice(first, first + Number(limit ?? 100));
    return { total: last.rows.length, offset: first, rows };
  }

  return {
    exportedRun: snapshot.run,
    omission: snapshot.omission,
    async get(route, params) {
      const name = route.replace(`runs/${snapshot.run}/`, "");
      if (name === "events") return events(params);
      if (Object.hasOwn(snapshot.responses, name)) return snapshot.responses[name];
      throw new Error(`This file does not hold ${route}.`);
    },
  };
}

/** Implements the filters of `tattle query`. TestExportedLogAgreesWithTheServer checks them against the server's. */
function conditions(filter: Params, responses: Snapshot["responses"]): ((e: Event) => boolean)[] {
  const story = responses.story as Story;
  return Object.entries(filter).map(([name, value]) => {
    switch (name) {
      case "kind":
      case "op":
      case "cause": {
        const wanted = value.toLowerCase().split(/[, ]+/);
        return (e) => wanted.includes(e[name]?.toLowerCase() ?? "-");
      }
      case "target": {
        const pattern = glob(value, story);
        return (e) => [e.target, e.dest, e.host].some((text) => text && pattern.test(text));
      }
      case "peer": {
        const byHost = new Map(Object.entries(responses["host-events"] as Record<string, number[]>));
        const seqs = new Set(byHost.get(value));
        return (e) => seqs.has(e.seq);
      }
      case "exact":
        return (e) => [e.target, e.dest, e.host].includes(value);
      case "path":
      case "access":
      case "except":
        return fileCondition(filter, story);
      case "contains":
        return (e) => {
          const { time, kind, op, cause, evidence, agent, ...fields } = e as Event & { agent?: string };
          return containsText([fields, e.argv?.join(" ")], value.toLowerCase());
        };
      case "since":
      case "until": {
        const bound = parseTime(value, story, name === "until");
        return (e) => (name === "since" ? millis(e.time) >= bound : millis(e.time) <= bound);
      }
      default:
        return (e) => String(e[name as keyof Event]) === value;
    }
  });
}

function containsText(value: unknown, text: string): boolean {
  if (typeof value === "string") return value.toLowerCase().includes(text);
  return typeof value === "object" && value !== null && Object.values(value).some((inner) => containsText(inner, text));
}

function glob(pattern: string, story: Story): RegExp {
  const literal = (text = "") => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const root = { "~/": story.home, "./": story.workspace }[pattern.slice(0, 2)];
  const start = root !== undefined ? literal(root) : /^[/*]/.test(pattern) ? "" : "(.*/)?";
  const rest = pattern.slice(root === undefined ? 0 : 1).replace(/\*\*\/|\*+|\[[^\]]+\]|./gs, (token) => {
    if (token === "**/") return "(.*/)?";
    if (token.startsWith("*")) return ".*";
    if (token === "?") return ".";
    return token.length > 1 ? token.replace(/^\[!/, "[^") : literal(token);
  });
  return new RegExp(`^${start}${rest}$`, "s");
}

const units: Record<string, number> = { h: 3.6e6, m: 6e4, s: 1e3, ms: 1, us: 1e-3, ns: 1e-6 };

/** Returns the first moment that text names, or the last. They differ for a date. */
function parseTime(text: string, story: Story, last: boolean): number {
  const part = /([\d.]+)(h|ms|m|s|us|ns)/g;
  if (/^-?$/.test(text.replace(part, ""))) {
    const length = [...text.matchAll(part)].reduce((sum, [, n, unit]) => sum + Number(n) * (units[unit ?? ""] ?? 0), 0);
    return text.startsWith("-") ? Date.now() - length : millis(story.start) + length;
  }
  const time = Date.parse(text.length === 10 ? `${text}T${last ? "23:59:59.999" : "00:00"}` : text);
  if (Number.isNaN(time)) throw new Error(`"${text}" is not a time: use 90s (into the run), or a date.`);
  return time;
}
