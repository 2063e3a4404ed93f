import { useMemo, useState } from "preact/hooks";
import type { Call, Story, Turn, WholeText } from "./api";
import { useApi } from "./data";
import { pretty } from "./format";

/** A text of the conversation. */
export interface Passage {
  /** Unique in the run. */
  id: string;
  text: string;
  /** Set if the story has only a part of the text: the event that holds the whole. */
  wholeAt?: number;
}

const resultId = (call: string) => `result ${call}`;
const thinkingId = (turn?: number) => `thinking ${turn}`;
const idOf = (whole: WholeText) => (whole.call ? resultId(whole.call) : thinkingId(whole.turn));

export function passagesOfTurn({ turn, prompt = "", thinking = "", text = "", error = "", response_seq }: Turn) {
  return {
    prompt: { id: `prompt ${turn}`, text: prompt },
    thinking: { id: thinkingId(turn), text: thinking, wholeAt: thinking.endsWith("…") ? response_seq : undefined },
    text: { id: `text ${turn}`, text },
    error: { id: `error ${turn}`, text: error },
  } satisfies Record<string, Passage>;
}

export function passagesOfCall({ id, command, request, arguments: args, result_tail = "", result_seq }: Call) {
  const fields = typeof args === "object" && args !== null ? Object.entries(args) : [["", args ?? ""]];
  return {
    request: { id: `request ${id}`, text: command ?? request },
    /** Those that say more than the request does. */
    arguments: fields
      .map(([name, value], i) => ({ id: `argument ${i} ${id}`, name: String(name), text: pretty(value) }))
      .filter(({ name, text }) => (name || text) && text !== (command ?? request)),
    result: { id: resultId(id), text: result_tail, wholeAt: result_tail.startsWith("…") ? result_seq : undefined },
  } satisfies Record<string, Passage | Passage[]>;
}

/** Loads the whole texts in the events from one number to another, by their passages' ids. It does nothing without to. */
export function useWholeTexts(story: Story, from?: number, to?: number) {
  const { value, error } = useApi<WholeText[]>(to ? `runs/${story.id}/texts` : undefined, {
    from: `${from}`,
    to: `${to}`,
  });
  const texts = useMemo(() => value && new Map(value.map((whole) => [idOf(whole), whole.text])), [value]);
  return { texts, error };
}

/** Loads all whole texts up to the event numbered last. As a live run grows, it asks only for the new ones. */
export function useAllWholeTexts(story: Story, last: number) {
  const [loaded, setLoaded] = useState({ texts: new Map<string, string>(), to: 0, loadingTo: 0 });
  const { texts, error } = useWholeTexts(story, loaded.to + 1, loaded.loadingTo);
  if (texts) setLoaded({ texts: new Map([...loaded.texts, ...texts]), to: loaded.loadingTo, loadingTo: 0 });
  else if (!loaded.loadingTo && last > loaded.to) setLoaded({ ...loaded, loadingTo: last });
  return { texts: loaded.texts, isReady: loaded.to > 0 || last === 0, error };
}
