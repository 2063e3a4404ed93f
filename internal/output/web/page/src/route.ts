import { useEffect, useState } from "preact/hooks";

export type Params = Record<string, string>;
type Changes = Record<string, string | number | undefined>;

/** All that the page shows is named by its URL: #/run/ID/VIEW?PARAMS, or #/VIEW?PARAMS. */
export interface Place {
  run?: string;
  view: string;
  params: Params;
}

function here(): Place {
  const [, path = "", query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const [, first, run, view] = path.split("/");
  const params = Object.fromEntries(new URLSearchParams(query));
  return first === "run" && run ? { run, view: view || "story", params } : { view: first || "runs", params };
}

export function usePlace(): Place {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = () => setHash(location.hash);
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return here();
}

/** The link to a view of a run; by default, of the one on show. */
export function to(view: string, params: Changes = {}, run = here().run): string {
  const set = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(set.map(([name, value]) => [name, String(value)])).toString();
  return `#/${run ? `run/${run}/` : ""}${view}${query && "?"}${query}`;
}

/** The link to the view on show, with some parameters changed. */
export function withParams(changes: Changes): string {
  const { view, params } = here();
  return to(view, { ...params, ...changes });
}

/** Changes parameters without adding to the browser's history. */
export function replaceParams(changes: Changes) {
  location.replace(withParams(changes));
}

/** The link that opens an event's panel beside the view on show. */
export const toEvent = (seq: number) => withParams({ event: seq });
