export type Severity = "info" | "low" | "medium" | "high" | "critical";

export type Cause = "call" | "harness" | "unexplained" | "unknown";

export type State = "live" | "sealed" | "abandoned" | "snapshot";

export interface Usage {
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
  cost_usd?: number;
  cost_estimated?: boolean;
}

export interface RunBase {
  id: string;
  name: string;
  command: string;
  workspace?: string;
  labels?: Record<string, string>;
  sensor: string;
  start: string;
  end: string;
  state: State;
  exit: number | null;
  signal?: string;
  protected: boolean;
  complete: boolean;
  incomplete?: string;
  damage?: string;
  events: number;
  usage: Usage;
}

export interface Progress {
  state: State;
  events: number;
  findings: number;
}
