import type { Cause } from "./common";

/** An event has more fields than these. EventPanel shows whichever it finds. */
export interface Event {
  seq: number;
  time: string;
  kind: string;
  op: string;
  target?: string;
  dest?: string;
  host?: string;
  error?: string;
  argv?: string[];
  proc?: number;
  cause?: Cause;
  call?: string;
  evidence?: string[];
  turn?: number;
}

export interface Row {
  event: Event;
  object?: string;
  remarks?: string[];
}

export interface LogPage {
  total: number;
  offset: number;
  rows: Row[];
}

export interface Process {
  proc: number;
  parent?: number;
  pid: number;
  name: string;
  args?: string;
  before?: string[];
  /** The shell that it began as, if that ran other commands too. */
  shell?: { name: string; args: string; seq: number };
  forked?: boolean;
  seq: number;
  start: string;
  end?: string;
  exit?: number;
  signal?: string;
  cause?: Cause;
  call?: string;
  agent?: string;
}

export type Access = "read" | "write" | "delete" | "refused";

export interface File {
  path: string;
  reads?: number;
  writes?: number;
  deletes?: number;
  refused?: number;
  housekeeping?: boolean;
  counts: { access: Access; housekeeping?: boolean; events: number; repeats?: number }[];
}

export interface Mark {
  type: "finding" | "gap" | "wait";
  label: string;
  seq: number;
  agent?: string;
  start: string;
  end: string;
}
