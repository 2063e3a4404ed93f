import type { Cause, RunBase, Severity, Usage } from "./common";
import type { Event } from "./events";

/** The route "story": a run's summary, as `tattle view --json` prints it. */
export interface Story extends RunBase {
  home?: string;
  ended: boolean;
  restored?: string;
  estimates?: { model: string; priced_as: string }[];
  findings: Finding[];
  gaps: Gap[];
  skills?: Skill[];
  accepted?: number;
  masked?: { path: string; flag?: string }[];
  skipped?: { judgement: string; reason: string }[];
  review?: { seq: number; by: string; risk?: number; summary: string };
  agents: { id: string; call?: string }[];
  turns: Turn[];
  calls: Call[];
  outside: Partial<Record<Cause, Effects>>;
  total: Effects;
  changes: Change[];
  changes_omitted?: number;
  undo: {
    state: string;
    reason?: string;
    bytes: number;
    until?: string;
    gone?: string;
    undone?: string;
    partly?: boolean;
  };
}

export type ChangeKind = "created" | "modified" | "deleted" | "renamed" | "mode";

export interface Change {
  path: string;
  change: ChangeKind;
  from: string;
  calls: string[];
  undoable: boolean;
  undone?: boolean;
  reason?: string;
  shared?: boolean;
  directory?: boolean;
  /** How it destroyed work that git does not hold. */
  lost?: string;
  /** The place of its line in the list. A new directory has none if its files imply it. */
  entry?: number;
  /** The directory that stands for it on that line. */
  folded?: string;
}

export interface FileDiff {
  path: string;
  from?: string;
  change: ChangeKind;
  notes?: string[];
  folded?: boolean;
  lines: { kind: "hunk" | "context" | "removed" | "added" | "no-newline"; text: string }[];
  omitted?: number;
}

export interface DiffPage {
  files: FileDiff[];
  more: boolean;
}

export interface Finding {
  id: string;
  rule: string;
  category: string;
  severity: Severity;
  title: string;
  detail?: string;
  target?: string;
  events: number[];
  call?: string;
  outcome?: "blocked" | "failed" | "taken-back";
  rules?: string[];
  flag?: string;
  remedy?: string;
  asked?: string;
}

export interface Gap {
  seq: number;
  op: "lost" | "unread" | "cut" | "damaged";
  target: string;
  host?: string;
  reason?: string;
  remedy?: string;
  count: number;
  model?: boolean;
}

export interface Turn {
  turn: number;
  agent: string;
  model?: string;
  follows?: number;
  retry_of?: number;
  aside?: boolean;
  prompt?: string;
  text?: string;
  thinking?: string;
  error?: string;
  usage: Usage;
  seq: number;
  start: string;
  end?: string;
}

export interface Call {
  /** A process of the call outlived its result. */
  background?: boolean;
  procs?: number[];
  id: string;
  name: string;
  arguments: unknown;
  agent?: string;
  turn?: number;
  request: string;
  exit?: number;
  result?: string;
  failed?: boolean;
  result_seq?: number;
  start: string;
  end?: string;
  /** When it really ran. start and end also span its wait for the other calls of its turn. */
  run_start?: string;
  run_end?: string;
  effects: Effects;
}

export interface Effects {
  events: number;
  commands?: List;
  changed?: List;
  read?: List;
  hosts?: List;
  other?: List;
  reads?: number;
  temporary?: number;
}

export interface List {
  items: Item[];
  total: number;
  /** How many of total are lost work. */
  lost?: number;
}

export interface Item {
  seq: number;
  op: string;
  target: string;
  detail?: string;
  error?: string;
  blocked?: boolean;
  from?: string;
  lost?: string;
  count: number;
  partial?: boolean;
}

export interface Step {
  type: "prompt" | "call" | "cause" | "process" | "action" | "result";
  depth: number;
  seq?: number;
  label: string;
  text: string;
  note?: string;
  turn?: number;
  call?: string;
  proc?: number;
  event?: Event;
}

export interface Explanation {
  steps: Step[];
  omitted?: number;
}

export interface Skill {
  name: string;
  read: boolean;
  read_seq?: number;
  coverage: number;
  obligations: { kind: "must" | "must_not" | "before"; text: string; met: boolean; seq?: number }[];
}
