import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Story } from "./api";
import type { Params } from "./route";

/** Where the page gets its data: the server, or the snapshot in an exported file. */
export interface Source {
  /** The only run, in an exported file. */
  only?: string;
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
 * Loads a route, and again when version changes. What was loaded stays on show meanwhile, and one request is
 * under way at a time, so a busy live run cannot pile them up.
 */
export function useRoute<T>(route: string, params: Params = {}, version: unknown = 0): Loaded<T> {
  const source = useContext(SourceContext);
  const key = JSON.stringify([route, params]);
  const [loaded, setLoaded] = useState<Loaded<T> & { key?: string; version?: unknown }>({});
  const asked = useRef<string>(undefined);
  useEffect(() => {
    if (asked.current === key || (loaded.key === key && loaded.version === version)) return;
    asked.current = key;
    const settle = (result: Loaded<T>) => {
      if (asked.current !== key) return;
      asked.current = undefined;
      setLoaded((old) => ({ ...(old.key === key && { value: old.value }), ...result, key, version }));
    };
    source.get(route, params).then(
      (value) => settle({ value: value as T }),
      (error: Error) => settle({ error: error.message }),
    );
  });
  return loaded.key === key ? loaded : {};
}

/** A number that goes up at every interval while the page is on show; never, for an interval of 0. */
export function useTicks(interval: number): number {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    if (!interval) return;
    const timer = setInterval(() => document.hidden || setTicks((n) => n + 1), interval);
    return () => clearInterval(timer);
  }, [interval]);
  return ticks;
}

/** What every view of a run is given. */
export interface ViewProps {
  story: Story;
  params: Params;
}

/** Loads one of a run's routes, and again when the run has moved on. */
export function useRunRoute<T>(story: Story, route: string, params?: Params): Loaded<T> {
  return useRoute<T>(`runs/${story.id}/${route}`, params, story);
}
