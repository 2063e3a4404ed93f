import { useLayoutEffect, useMemo, useState } from "preact/hooks";

export type Params = Record<string, string>;
type Changes = Record<string, string | number | undefined>;

/** What the page shows, which is all in its URL: #/run/ID/VIEW?PARAMS, or #/VIEW?PARAMS. */
export interface Route {
  run?: string;
  view: string;
  params: Params;
}

function currentRoute(hash = location.hash): Route {
  const [, path = "", query] = /^#?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const [, first, run, view] = path.split("/");
  const params = Object.fromEntries(new URLSearchParams(query));
  return first === "run" && run ? { run, view: view || "story", params } : { view: first || "runs", params };
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const update = () => setHash(location.hash);
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return useMemo(() => currentRoute(hash), [hash]);
}

/** Returns the link to a view of a run, by default the current one. */
export function to(view: string, params: Changes = {}, run = currentRoute().run): string {
  const set = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(set.map(([name, value]) => [name, String(value)])).toString();
  return `#/${run ? `run/${run}/` : ""}${view}${query && "?"}${query}`;
}

/** Returns the link to the current view, with some parameters changed. */
export function withParams(changes: Changes): string {
  const { view, params } = currentRoute();
  return to(view, { ...params, ...changes });
}

/** Changes parameters without adding to the browser's history. */
export function replaceParams(changes: Changes) {
  history.replaceState(history.state, "", withParams(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Returns the link that opens an event's panel beside the current view. */
export const toEvent = (seq: number) => withParams({ event: seq });
