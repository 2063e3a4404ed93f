import type { RunBase, Severity } from "./common";

export interface RunInfo extends RunBase {
  calls: number;
  findings: number;
  worst?: Severity;
  error?: string;
  /** Only a fleet's runs have these. */
  machine?: string;
  job?: string;
  touches?: { name: string; op: string; error?: string; seq: number }[];
}

export interface FindingCount {
  name: string;
  findings: number;
  runs: number;
  worst: Severity;
  run: string;
}

export interface Spending {
  name: string;
  runs: number;
  input: number;
  output: number;
  cost_usd: number;
  cost_estimated?: boolean;
  priced: boolean;
}

export interface FleetOverview {
  runs: number;
  events: number;
  machines: number;
  by_rule: FindingCount[];
  by_machine: FindingCount[];
  by_model: Spending[];
  by_label: Spending[];
  new_hosts: { name: string; first: string; run: string; machine: string; runs: number }[];
}
