import { useState } from "preact/hooks";
import type { Effects, Item, List, Story } from "../api";
import { count, number, short } from "../format";
import { type Params, to, toEvent } from "../route";

/** Lists the effects of a set of actions. filter selects those actions in the log. */
export function EffectList({ story, effects, filter }: { story: Story; effects: Effects; filter: Params }) {
  if (effects.events === 0) return <p class="muted">Nothing that the recorder could see.</p>;
  const named = effects.read?.items.reduce((sum, item) => sum + item.count, 0) ?? 0;
  const routine = (effects.reads ?? 0) - named;
  const lines = (list: List | undefined, kind: string, verb: (item: Item) => string) =>
    list && (
      <Lines
        story={story}
        list={list}
        countsFiles={list === effects.changed}
        verb={verb}
        all={to("log", { ...filter, kind })}
      />
    );
  return (
    <ul class="effects">
      {lines(effects.other, "", (item) => (item.blocked ? "blocked" : item.error ? "refused" : item.op))}
      {lines(effects.hosts, "net", () => "reached")}
      {lines(effects.changed, "file", (item) => item.op)}
      {lines(effects.read, "file", () => "read")}
      {lines(effects.commands, "process", () => "ran")}
      <li class="unlisted">
        {routine > 0 && <a href={to("log", { ...filter, op: "read,list" })}>{count(routine, "other read")}</a>}
        {effects.temporary && (
          <a href={to("log", { ...filter, op: "write,rename,delete" })}>{count(effects.temporary, "temporary file")}</a>
        )}
        <a href={to("log", filter)}>{count(effects.events, "event")} in all</a>
      </li>
    </ul>
  );
}

/** One line for each verb. */
function Lines(props: { story: Story; list: List; countsFiles: boolean; verb(item: Item): string; all: string }) {
  const { story, list, countsFiles, verb, all } = props;
  const [open, setOpen] = useState(false);
  const items = open || list.total <= 10 ? list.items : list.items.slice(0, 8);
  const more = `${number(list.total - items.length)} more`;
  return (
    <>
      {[...new Set(items.map(verb))].map((name) => (
        <li key={name}>
          <span class={`op ${name}`}>{name}</span>
          <span class="chips">
            {items
              .filter((item) => verb(item) === name)
              .map((item) => (
                <a key={item.op + item.target} class="target" href={toEvent(item.seq)} title={item.detail}>
                  {item.from && `${short(story, item.from)} → `}
                  {short(story, item.target)}
                  {item.target.endsWith("/") && countsFiles && item.count > 0 && (
                    <span class="muted"> {count(item.count, "file")}</span>
                  )}
                  {name === "ran" && item.count > 1 && <span class="muted"> ×{number(item.count)}</span>}
                  {item.error && <span class="muted">{` (${item.op}: ${item.error})`}</span>}
                </a>
              ))}
          </span>
        </li>
      ))}
      {items.length < list.total && (
        <li class="unlisted">
          {open ? (
            <a href={all}>{more}</a>
          ) : (
            <button type="button" onClick={() => setOpen(true)}>
              {more}
            </button>
          )}
        </li>
      )}
    </>
  );
}
