import { useState } from "preact/hooks";
import { isRestoring, type Position, releaseScroll, restoreScroll, scrollPositions } from "./scroll";

/** What the page remembers of an entry in the browser's history, besides its URL. */
interface Entry {
  /** The URL's fragment without its parameters. */
  path: string;
  values: Record<string, unknown>;
  positions: Position[];
}

/** Browsers keep about as many entries in a tab's history. */
const maxEntries = 100;
const storageKey = "history";

/** By the id in history.state, the most recently visited last. */
const entries = new Map<string, Entry>();
let current: Entry | undefined;

function leave() {
  if (current && !isRestoring()) current.positions = scrollPositions();
  releaseScroll();
}

/** Switches to the browser's current entry. The page must still show the previous one. */
function enter() {
  const known = entries.get(history.state);
  if (known && known === current) return;
  leave();
  const path = location.hash.split("?")[0] ?? "";
  // A link within a view, such as one that opens the panel, leaves open what was open.
  current = known ?? { path, values: path === current?.path ? { ...current.values } : {}, positions: [] };
  if (known) restoreScroll(known.positions);
  else history.replaceState(Math.random().toString(36), "");
  entries.delete(history.state);
  entries.set(history.state, current);
  if (entries.size > maxEntries) entries.delete(entries.keys().next().value ?? "");
}

/** Makes Back, Forward and a reload restore the scroll positions and the values of useRemembered. Call it once, first. */
export function rememberHistory() {
  history.scrollRestoration = "manual";
  withStorage((storage) => {
    for (const [id, entry] of JSON.parse(storage.getItem(storageKey) ?? "[]")) entries.set(id, entry);
  });
  enter();
  addEventListener("popstate", enter);
  addEventListener("hashchange", enter);
  addEventListener("pagehide", () => {
    leave();
    withStorage((storage) => storage.setItem(storageKey, JSON.stringify([...entries])));
  });
}

function withStorage(use: (storage: Storage) => void) {
  try {
    use(sessionStorage);
  } catch {
    // The browser refuses storage, or it is full. Only a reload needs it.
  }
}

/**
 * Is like useState, but the value belongs to the entry in the browser's history, so Back restores it. name must be
 * unique in the view, and the value must survive JSON.
 */
export function useRemembered<T>(name: string, initial: T): [T, (value: T) => void] {
  const [, setChanges] = useState(0);
  const set = (value: T) => {
    if (current) current.values[name] = value;
    setChanges((n) => n + 1);
  };
  return [(current?.values[name] as T | undefined) ?? initial, set];
}
