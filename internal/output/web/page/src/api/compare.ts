export type EdgeKind = "command" | "read" | "write" | "host";

export interface Edge {
  kind: EdgeKind;
  name: string;
  weight: number;
}

export interface Difference {
  overall: number;
  kinds: Partial<Record<EdgeKind, number>>;
  only: [Edge[], Edge[]];
  both: Edge[];
}

export interface Comparison {
  runs: string[];
  names: string[];
  short_names: string[];
  similarity: number[][];
  clusters: string[][];
  outliers: string[];
  incomplete?: Record<string, string>;
  difference?: Difference;
}
