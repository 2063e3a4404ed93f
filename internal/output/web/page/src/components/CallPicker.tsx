import { useMemo, useState } from "preact/hooks";
import type { Call, Story } from "../api";
import { count, visible } from "../format";
import { oneLine, VirtualList } from "./VirtualList";

interface Props {
  story: Story;
  /** The chosen call's id. */
  chosen?: string;
  onChoose(id?: string): void;
}

const nameOf = (call: Call) => `${call.name} ${call.request}`;

/** A combo box that finds one of a run's tool calls, however many, by its tool, command, turn or id. */
export function CallPicker({ story, chosen, onChoose }: Props) {
  /** It is set while the list is open. */
  const [search, setSearch] = useState<string>();
  const [active, setActive] = useState(0);
  const isOpen = search !== undefined;
  // Without a search, the first option is "Any call".
  const options = useMemo((): (Call | undefined)[] => {
    const text = search?.trim().toLowerCase();
    if (!text) return [undefined, ...story.calls];
    return story.calls.filter((c) => c.id === search || `turn ${c.turn} ${nameOf(c)}`.toLowerCase().includes(text));
  }, [story, search]);
  if (story.calls.length === 0 && !chosen) return null;

  const index = story.calls.findIndex((c) => c.id === chosen);
  const call = story.calls[index];
  const name = visible(oneLine(call ? nameOf(call) : chosen));
  const open = () => {
    if (isOpen) return;
    setSearch("");
    setActive(index + 1);
  };
  const choose = (option: number) => {
    if (option >= options.length) return;
    setSearch(undefined);
    onChoose(options[option]?.id);
  };
  const press = (e: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 }[e.key];
    if (!isOpen && (step || e.key === "Enter")) open();
    else if (step) setActive((old) => Math.max(Math.min(old + step, options.length - 1), 0));
    else if (e.key === "Enter") choose(active);
    else if (e.key === "Escape" && isOpen) setSearch(undefined);
    else return;
    e.preventDefault();
    e.stopPropagation();
  };
  return (
    <div class="picker wide">
      <input
        role="combobox"
        aria-label="Call"
        aria-expanded={isOpen}
        aria-controls="calls"
        aria-activedescendant={isOpen ? `calls-${active}` : undefined}
        autocomplete="off"
        spellcheck={false}
        placeholder={isOpen ? `Search ${count(story.calls.length, "call")}` : "Any call"}
        value={search ?? name}
        onFocus={(e) => e.currentTarget.select()}
        onClick={open}
        onBlur={() => setSearch(undefined)}
        onKeyDown={press}
        onBeforeInput={(e) => isOpen || e.currentTarget.select()}
        onInput={(e) => {
          setSearch(e.currentTarget.value);
          setActive(0);
        }}
      />
      {isOpen && (
        // biome-ignore lint/a11y/noStaticElementInteractions: it only keeps the focus in the input
        <div class="card options" style={{ "--rows": options.length }} onMouseDown={(e) => e.preventDefault()}>
          {options.length === 0 ? (
            <p class="muted">No call matches.</p>
          ) : (
            <VirtualList
              id="calls"
              label="Calls"
              isPopup
              total={options.length}
              selected={active}
              onSelect={choose}
              row={(i) => <Option call={options[i]} showAgent={story.agents.length > 1} />}
            />
          )}
        </div>
      )}
    </div>
  );
}

function Option({ call, showAgent }: { call?: Call; showAgent: boolean }) {
  if (!call) return <span>Any call</span>;
  return (
    <>
      <span class="cell muted">turn {call.turn} </span>
      <code class="clip grow" title={call.request}>
        <strong>{call.name}</strong> {oneLine(call.request)}
      </code>
      {showAgent && <span class="muted wide-only">{call.agent}</span>}
      {call.went_wrong && <span class="badge medium">{call.status}</span>}
    </>
  );
}
