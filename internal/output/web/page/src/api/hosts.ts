import type { Cause } from "./common";

export interface Host {
  name: string;
  exact: string;
  addresses: string[];
  connections: number;
  failed: number;
  sent: number;
  received: number;
  unread: number;
  causes: Cause[];
  calls: string[];
}
