import type { Cause, RunBase, Severity, Usage } from "./common";
import type { Event } from "./events";

/** The route "story": a run's summary, as `tattle view --json` prints it. */
export interface Story extends RunBase {
  home?: string;
  ended: boolean;
  /** When an export of a live run was made. */
  snapshot?: string;
  /** A sentence that says why findings may be missing. */
  inconclusive?: string;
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
  response_seq?: number;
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
  command?: string;
  exit?: number;
  failed?: boolean;
  /** How it ended, such as "exit 1" or "killed by SIGKILL". */
  status?: string;
  /** It failed, or a program in it did. */
  went_wrong?: boolean;
  /** The ids of the last call in which the same command succeeded, and of the calls that changed files since. */
  regression?: { passed: string; changes: string[] };
  edit?: { text: string };
  /** The end of the result, without colour codes. It starts with an ellipsis if there is more. */
  result_tail?: string;
  result_bytes?: number;
  result_seq?: number;
  start: string;
  end?: string;
  /** When it really ran. start and end also span its wait for the other calls of its turn. */
  run_start?: string;
  run_end?: string;
  effects: Effects;
}

/** An item of the route "texts": a call's result or a turn's thinking, of which the story has only a part. */
export interface WholeText {
  call?: string;
  turn?: number;
  text: string;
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
  /** It goes without saying, as the shell that runs a command does. */
  routine?: boolean;
  /** The id of a finding about it. */
  finding?: string;
}

export interface Step {
  type: "prompt" | "call" | "cause" | "process" | "action" | "result";
  depth: number;
  seq?: number;
  label: string;
  text: string;
  /** Its text is a quotation, which must be shown whole. */
  quoted?: boolean;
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
