import type { RunBase, Severity } from "./common";

export interface RunInfo extends RunBase {
  home?: string;
  prompt?: string;
  calls: number;
  changes?: number;
  findings: number;
  worst?: Severity;
  usage_incomplete?: boolean;
  error?: string;
  /** The run cannot be read, so it is not known whether it matches. */
  unsearched?: boolean;
  /** Only a fleet's runs have these. */
  machine?: string;
  job?: string;
  /** What a filter matched. */
  matches?: { in: string; turn: number; call?: string; before: string; text: string; after: string }[];
  touches?: { name: string; op: string; change?: string; error?: string; seq: number }[];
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
