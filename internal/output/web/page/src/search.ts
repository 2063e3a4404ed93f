import { createContext } from "preact";
import { useMemo } from "preact/hooks";
import type { Call, Story, Turn } from "./api";
import type { Params } from "./route";
import { type Passage, passagesOfCall, passagesOfTurn, useAllWholeTexts } from "./texts";

/** A turn as the story lists it. */
export interface Listed {
  turn: Turn;
  calls: Call[];
  /** It is a side request, which is collapsed and not searched. */
  isAside: boolean;
}

export interface Search {
  pattern?: RegExp;
  /** The number of matches in each passage that has any, by its id. */
  counts: Map<string, number>;
  total: number;
  /** The match to show. number counts from 1 in the run, and index from 0 in its passage. */
  current?: { number: number; turn: number; passage: string; index: number };
  /** The whole texts that were loaded in order to search them. */
  texts: Map<string, string>;
  isLoading?: boolean;
  error?: string;
}

const noSearch: Search = { counts: new Map(), total: 0, texts: new Map() };

export const SearchContext = createContext(noSearch);

/** Lists the passages of turns, in the order in which the story shows them. */
function passagesOf(listed: Listed[]): { turn: number; passage: Passage }[] {
  return listed.flatMap(({ turn, calls, isAside }) => {
    const ofCalls = calls.flatMap((call) => Object.values(passagesOfCall(call)).flat());
    const passages = isAside ? [] : [...Object.values(passagesOfTurn(turn)), ...ofCalls];
    return passages.map((passage) => ({ turn: turn.turn, passage }));
  });
}

/** Searches the listed turns for the parameter search, in any letter case. The parameter match picks a match. */
export function useSearch(story: Story, listed: Listed[], { search = "", match }: Params): Search {
  const isOn = search.trim() !== "";
  const passages = useMemo(() => (isOn ? passagesOf(listed) : []), [listed, isOn]);
  const last = passages.reduce((seq, { passage }) => Math.max(seq, passage.wholeAt ?? 0), 0);
  const { texts, isReady, error } = useAllWholeTexts(story, last);
  const pattern = useMemo(() => new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu"), [search]);
  const found = useMemo(
    () =>
      passages.flatMap(({ turn, passage: { id, text } }) => {
        const count = (texts.get(id) ?? text).match(pattern)?.length;
        return count ? [{ turn, id, count }] : [];
      }),
    [passages, texts, pattern],
  );
  return useMemo(() => {
    if (!isOn) return noSearch;
    if (!isReady || error) return { ...noSearch, isLoading: !error, error };
    const total = found.reduce((sum, { count }) => sum + count, 0);
    const number = Math.min(Math.max(Math.floor(Number(match)) || 1, 1), total);
    const result: Search = { pattern, counts: new Map(found.map(({ id, count }) => [id, count])), total, texts };
    let index = number - 1;
    for (const { turn, id, count } of found) {
      if (index < count) return { ...result, current: { number, turn, passage: id, index } };
      index -= count;
    }
    return result;
  }, [isOn, isReady, error, found, match]);
}
