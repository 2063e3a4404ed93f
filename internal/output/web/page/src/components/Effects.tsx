import type { Effects, Item, List, Story } from "../api";
import { count, number, short } from "../format";
import { useRemembered } from "../history";
import { type Params, to, toEvent } from "../route";

const otherVerb = (item: Item) => (item.blocked ? "blocked" : item.error ? "refused" : item.op);
const hostVerb = (item: Item) => (item.error ? "could not reach" : item.op === "send" ? "sent to" : "reached");

/**
 * Lists the effects of a set of actions, but not the routine ones. filter selects those actions in the log. A call's
 * list starts with the targets of its findings that no effect names, such as a file outside the home directory.
 */
export function EffectList({ story, effects, filter }: { story: Story; effects: Effects; filter: Params }) {
  if (effects.events === 0) return <p class="muted">Nothing that the recorder could see.</p>;
  const lines = (
    name: "other" | "hosts" | "changed" | "read" | "commands",
    kind: string,
    verb: (item: Item) => string,
  ) => {
    const list = effects[name];
    return (
      list && (
        <Lines
          name={`${name} ${JSON.stringify(filter)}`}
          story={story}
          list={list}
          countsFiles={name === "changed"}
          verb={verb}
          all={to("log", { ...filter, kind })}
        />
      )
    );
  };
  const lists = [effects.other, effects.hosts, effects.changed, effects.read, effects.commands];
  const marked = new Set(lists.flatMap((list) => list?.items.map((item) => item.finding)));
  const findings = filter.call ? story.findings.filter((f) => f.call === filter.call && !marked.has(f.id)) : [];
  const isRoutine =
    findings.length === 0 &&
    lists.every((list) => !list || list.items.filter((item) => item.routine).length === list.total);
  return (
    <ul class="effects">
      {findings.slice(0, 5).map((f) => (
        <li key={f.id}>
          <span class={`op ${f.severity}`}>{f.id}</span>
          <a class="target" href={to("findings", { id: f.id })} title={f.title}>
            {f.target ? short(story, f.target) : f.title}
          </a>
        </li>
      ))}
      {lines("other", "", otherVerb)}
      {lines("hosts", "net", hostVerb)}
      {lines("changed", "file", (item) => item.op)}
      {lines("read", "file", () => "read")}
      {lines("commands", "process", () => "ran")}
      {isRoutine && <li class="muted">Nothing {filter.call && "else "}of note.</li>}
      <li>
        <a class="log-link" href={to("log", filter)}>
          {count(effects.events, "event")} in the log
        </a>
      </li>
    </ul>
  );
}

interface LinesProps {
  /** See useRemembered. */
  name: string;
  story: Story;
  list: List;
  countsFiles: boolean;
  verb(item: Item): string;
  /** The link to the events behind the whole list. */
  all: string;
}

/** One line for each verb. What a finding is about is never left out. */
function Lines({ name, story, list, countsFiles, verb, all }: LinesProps) {
  const [open, setOpen] = useRemembered(name, false);
  const notable = list.items.filter((item) => !item.routine);
  const items = open || notable.length <= 10 ? notable : notable.filter((item, i) => i < 8 || item.finding);
  const hidden = notable.length - items.length;
  const more = hidden + list.total - list.items.length;
  return (
    <>
      {[...new Set(items.map(verb))].map((word) => (
        <li key={word}>
          <span class={`op ${word.replaceAll(" ", "-")}`}>{word}</span>
          <span class="chips">
            {items
              .filter((item) => verb(item) === word)
              .map((item) => (
                <a key={item.op + item.target} class="target" href={toEvent(item.seq)} title={item.detail}>
                  {item.from && `${short(story, item.from)} → `}
                  {short(story, item.target)}
                  {item.target.endsWith("/") && countsFiles && item.count > 0 && (
                    <span class="muted"> {count(item.count, "file")}</span>
                  )}
                  {word === "ran" && item.count > 1 && <span class="muted"> ×{number(item.count)}</span>}
                  {item.error && <span class="muted">{` (${item.op}: ${item.error})`}</span>}
                  {item.finding && <span class="muted"> ← {item.finding}</span>}
                </a>
              ))}
          </span>
        </li>
      ))}
      {more > 0 && (
        <li class="unlisted">
          {hidden === 0 ? (
            <a href={all}>{number(more)} more</a>
          ) : (
            <button type="button" onClick={() => setOpen(true)}>
              {number(more)} more
            </button>
          )}
        </li>
      )}
    </>
  );
}
