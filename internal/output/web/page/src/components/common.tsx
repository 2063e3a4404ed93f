import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Cause, Comparison, Finding, RunInfo, Story } from "../api";
import { count, ending } from "../format";
import { useRemembered } from "../history";
import { type Params, replaceParams, to } from "../route";

export function Pending({ error }: { error?: string }) {
  return error ? (
    <p class="empty bad" role="alert">
      {error}
    </p>
  ) : (
    <p class="empty loading">Loading…</p>
  );
}

export function Status({ run }: { run: RunInfo | Story }) {
  if (run.damage)
    return (
      <span class="badge critical" title={run.damage}>
        damaged
      </span>
    );
  if (run.state === "live") return <span class="badge live">live</span>;
  if (run.state === "snapshot") return <span class="badge medium">snapshot</span>;
  if (run.exit === null) return <span class="badge medium">cut short</span>;
  return <span class={run.exit || run.signal ? "badge medium" : "badge"}>{ending(run.exit, run.signal)}</span>;
}

/** Says that a run has no findings only if it was judged in full. Otherwise it says why findings may be missing. */
export function Verdict({ story, class: className }: { story: Story; class: string }) {
  const { findings, inconclusive, skipped = [], accepted } = story;
  const isLive = story.state === "live" && !story.damage;
  const ifNone = isLive ? "No findings so far." : inconclusive ? "Inconclusive." : "No findings.";
  if (findings.length > 0 && !inconclusive && !accepted) return null;
  return (
    <div class={`verdict ${className}`}>
      {(findings.length === 0 || inconclusive) && (
        <p>
          {findings.length === 0 && <strong class={inconclusive && !isLive ? "warn" : undefined}>{ifNone}</strong>}{" "}
          {inconclusive}
        </p>
      )}
      {skipped.map(({ judgement, reason }) => (
        <p key={judgement + reason} class="muted">
          Not judged for {judgement}: {reason}.
        </p>
      ))}
      {accepted && <p class="muted">The config ignores {count(accepted, "finding")}.</p>}
    </div>
  );
}

/** Warns of each compared run whose record is incomplete. */
export function IncompleteRuns({ comparison }: { comparison: Comparison }) {
  return (
    <>
      {Object.entries(comparison.incomplete ?? {}).map(([id, reason]) => (
        <p key={id} class="notice bad">
          <a href={to("story", {}, id)}>Run {id}</a> is incomplete: {reason}.
        </p>
      ))}
    </>
  );
}

export function FindingBadge({ finding }: { finding: Finding }) {
  return (
    <a class={`badge ${finding.severity}`} href={to("findings", { id: finding.id })} title={finding.title}>
      {finding.id} {finding.severity}
    </a>
  );
}

/** Shows the words that asked for a finding's action, and what would allow it. One click selects the whole flag. */
export function FindingNotes({ finding: { asked, flag, remedy } }: { finding: Finding }) {
  return (
    <>
      {asked && (
        <p class="finding-note muted">
          Asked for: <q>{asked}</q>
        </p>
      )}
      {(flag || remedy) && (
        <p class="finding-note muted">To allow it: {flag ? <code class="flag">{flag}</code> : remedy}</p>
      )}
    </>
  );
}

const causeNames = { call: "a call", harness: "housekeeping", unexplained: "unexplained", unknown: "cause unknown" };

/** Shows an action's cause: a link to its tool call, or else the name of the cause. */
export function Why({ story, cause, call }: { story: Story; cause?: Cause; call?: string }) {
  const found = call && story.calls.find((c) => c.id === call);
  if (!found) return cause ? <span class={`why ${cause}`}>{causeNames[cause]}</span> : null;
  return (
    <a class="why call" href={to("story", { call })} title={found.request}>
      {found.name} · turn {found.turn}
    </a>
  );
}

interface DisclosureProps {
  /** Unique in the view. See useRemembered. */
  name: string;
  summary: ComponentChildren;
  class?: string;
  startsOpen?: boolean;
  /** Opens it for as long as this is set. */
  forcedOpen?: boolean;
  children: ComponentChildren;
}

/** A details element that Back restores. Its children are drawn only while it is open. */
export function Disclosure({ name, summary, startsOpen = false, forcedOpen, children, ...rest }: DisclosureProps) {
  const [wasOpened, setOpen] = useRemembered(name, startsOpen);
  const open = forcedOpen || wasOpened;
  return (
    <details {...rest} open={open} onToggle={(e) => e.currentTarget.open === open || setOpen(!open)}>
      <summary>{summary}</summary>
      {open && children}
    </details>
  );
}

interface FieldProps {
  name: string;
  label: string;
  params: Params;
  wide?: boolean;
  /** A parameter that a new text removes. */
  resets?: string;
  /** Called for Enter, once the URL has the text. */
  onEnter?(e: KeyboardEvent): void;
}

/** A text box that is bound to a URL parameter. It updates the URL on Enter, or shortly after the last key. */
export function Field(props: FieldProps) {
  const value = props.params[props.name] ?? "";
  const [draft, setDraft] = useState<string>();
  const timer = useRef<number>(undefined);
  const commit = (text: string) => {
    discard();
    replaceParams({ [props.name]: text, ...(props.resets && { [props.resets]: undefined }) });
  };
  const discard = () => {
    clearTimeout(timer.current);
    setDraft(undefined);
  };
  // A link or Back that changes the parameter wins over what is being typed.
  useLayoutEffect(() => discard, [value]);
  return (
    <input
      type="search"
      name={props.name}
      class={props.wide ? "wide" : undefined}
      placeholder={props.label}
      aria-label={props.label}
      spellcheck={false}
      value={draft ?? value}
      onInput={({ currentTarget: { value } }) => {
        setDraft(value);
        clearTimeout(timer.current);
        timer.current = setTimeout(() => commit(value), 200);
      }}
      onKeyDown={(e) => {
        if (e.key !== "Enter" || e.isComposing) return;
        if (draft === undefined) props.onEnter?.(e);
        else commit(draft);
      }}
    />
  );
}

/** A menu that is bound to a URL parameter. The first choice, whose value is empty, is the default. */
export function Choice(props: { name: string; params: Params; choices: [value: string, label: string][] }) {
  const value = props.params[props.name] ?? "";
  const known = props.choices.some(([choice]) => choice === value);
  return (
    <select
      aria-label={props.name}
      value={value}
      onChange={(e) => replaceParams({ [props.name]: e.currentTarget.value })}
    >
      {[...props.choices, ...(known ? [] : [[value, value]])].map(([choice, label]) => (
        <option key={choice} value={choice}>
          {label}
        </option>
      ))}
    </select>
  );
}
