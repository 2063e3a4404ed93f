import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Story } from "./api";
import type { Params } from "./route";

/** Where the page gets its data: the server, or the snapshot in an exported file. */
export interface Source {
  /** The id of the run in an exported file. The server's Source has none. */
  exportedRun?: string;
  /** A sentence that says which events an exported file leaves out. */
  omission?: string;
  get(route: string, params: Params): Promise<unknown>;
}

export const server: Source = {
  async get(route, params) {
    const token = new URLSearchParams(location.search).get("token");
    const response = await fetch(`api/v1/${route}?${new URLSearchParams(params)}`, {
      headers: { Authorization: `Bearer ${token}` },
    }).catch(() => {
      throw new Error("The server does not answer. Start `tattle ui` again, and open the URL that it prints.");
    });
    if (response.ok) return response.json();
    const isJSON = response.headers.get("Content-Type") === "application/json";
    throw new Error(isJSON ? (await response.json()).error : await response.text());
  },
};

export const SourceContext = createContext(server);

export interface Loaded<T> {
  value?: T;
  error?: string;
}

/**
 * Loads an API route, and loads it again when version changes. The old value stays visible meanwhile. Only one
 * request is in flight at a time, so a busy live run cannot pile them up. Without a route it loads nothing.
 */
export function useApi<T>(route: string | undefined, params: Params = {}, version: unknown = 0): Loaded<T> {
  const source = useContext(SourceContext);
  const key = JSON.stringify([route, params]);
  const [loaded, setLoaded] = useState<Loaded<T> & { key?: string; version?: unknown }>({});
  const inFlight = useRef<string>(undefined);
  useEffect(() => {
    if (!route || inFlight.current === key || (loaded.key === key && loaded.version === version)) return;
    inFlight.current = key;
    const settle = (result: Loaded<T>) => {
      if (inFlight.current !== key) return;
      inFlight.current = undefined;
      setLoaded((old) => ({ ...(old.key === key && { value: old.value }), ...result, key, version }));
    };
    source.get(route, params).then(
      (value) => settle({ value: value as T }),
      (error: Error) => settle({ error: error.message }),
    );
  });
  return loaded.key === key ? loaded : {};
}

/** Returns a counter that goes up every interval milliseconds while the page is visible. An interval of 0 stops it. */
export function useTicks(interval: number): number {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    if (!interval) return;
    const timer = setInterval(() => document.hidden || setTicks((n) => n + 1), interval);
    return () => clearInterval(timer);
  }, [interval]);
  return ticks;
}

/** The props of every view of a run. */
export interface ViewProps {
  story: Story;
  params: Params;
}

/** Loads one of a run's API routes, and loads it again whenever the run's summary changes. */
export function useRunApi<T>(story: Story, route: string, params?: Params): Loaded<T> {
  return useApi<T>(`runs/${story.id}/${route}`, params, story);
}
