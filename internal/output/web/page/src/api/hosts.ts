import type { Cause } from "./common";

export interface HostCounts {
  connections: number;
  datagrams: number;
  failed: number;
  blocked: number;
  open: number;
  unread: number;
  sent: number;
  received: number;
  /** The record lacks some of the bytes, so the figure is a lower bound. */
  sent_partial: boolean;
  received_partial: boolean;
}

/** The part of a host's traffic that one call, or one other cause, is behind. */
export interface HostShare extends HostCounts {
  cause: Cause;
  call?: string;
}

export interface Host extends HostCounts {
  name: string;
  exact: string;
  addresses: string[];
  error?: string;
  routine: boolean;
  /** Those who sent the most are first. */
  shares: HostShare[];
  causes: Cause[];
  calls: string[];
}
