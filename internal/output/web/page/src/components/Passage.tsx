import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { Story } from "../api";
import { count } from "../format";
import { SearchContext } from "../search";
import { type Passage, useWholeTexts } from "../texts";
import { Disclosure } from "./common";

/** How many matches in one passage are highlighted on each side of the current one. */
const maxMarks = 300;

/** Shows a passage's text, with the search's matches highlighted. */
export function Highlighted({ passage: { id, text } }: { passage: Passage }) {
  const { pattern, counts, current } = useContext(SearchContext);
  if (!pattern || !counts.has(id)) return <>{text}</>;
  const chosen = current?.passage === id ? current.index : -1;
  const parts: ComponentChildren[] = [];
  let [index, end] = [-1, 0];
  for (const match of text.matchAll(pattern)) {
    if (++index < chosen - maxMarks) continue;
    if (index > chosen + maxMarks) break;
    parts.push(text.slice(end, match.index), <mark class={index === chosen ? "current" : undefined}>{match[0]}</mark>);
    end = match.index + match[0].length;
  }
  return <>{[...parts, text.slice(end)]}</>;
}

/** Shows all of a passage, and loads what the story lacks of it. */
export function Whole({ story, passage }: { story: Story; passage: Passage }) {
  const known = useContext(SearchContext).texts.get(passage.id);
  const seq = known === undefined ? passage.wholeAt : undefined;
  const { texts, error } = useWholeTexts(story, seq, seq);
  if (seq && !texts) {
    return (
      <>
        {passage.text}
        <span class={error ? "bad" : "muted loading"}>{`\n${error ?? "Loading…"}`}</span>
      </>
    );
  }
  return <Highlighted passage={{ ...passage, text: known ?? texts?.get(passage.id) ?? passage.text }} />;
}

/** Says how many matches of the search are in passages, which may be hidden. */
export function MatchCount({ passages }: { passages: Passage[] }) {
  const { counts } = useContext(SearchContext);
  const total = passages.reduce((sum, { id }) => sum + (counts.get(id) ?? 0), 0);
  return total > 0 ? <span class="matches">{count(total, "match", "matches")}</span> : null;
}

/** Hides passages behind a label, except while the current match is in one of them. */
export function Collapsed(props: { label: string; passages: Passage[]; children: ComponentChildren }) {
  const { current } = useContext(SearchContext);
  const { label, passages, children } = props;
  const summary = (
    <>
      {label} <MatchCount passages={passages} />
    </>
  );
  return (
    <Disclosure
      name={passages[0]?.id ?? label}
      summary={summary}
      forcedOpen={passages.some(({ id }) => id === current?.passage)}
    >
      {children}
    </Disclosure>
  );
}
