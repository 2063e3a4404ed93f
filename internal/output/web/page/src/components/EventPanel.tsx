import type { Event, LogPage, Row, Story } from "../api";
import { useRunApi } from "../data";
import { duration, millis, pretty } from "../format";
import { to, withParams } from "../route";
import { FindingBadge, Pending, Why } from "./common";

interface Message {
  role: string;
  text?: string;
}

/** Shows every field of one event, with links to its call, process, file and time. */
export function EventPanel({ story, seq }: { story: Story; seq: string }) {
  const { value, error } = useRunApi<LogPage>(story, "events", { seq });
  const row = value?.rows[0];
  return (
    <aside class="panel" aria-label="Event">
      <header>
        <h2>Event {seq}</h2>
        <a class="icon" href={withParams({ event: undefined })} aria-label="Close" title="Close (Esc)">
          ×
        </a>
      </header>
      {row ? <Details story={story} row={row} /> : <Pending error={value ? "There is no such event here." : error} />}
    </aside>
  );
}

function Details({ story, row: { event, object } }: { story: Story; row: Row }) {
  const call = story.calls.find((c) => c.id === event.call);
  const findings = story.findings.filter((f) => f.events.includes(event.seq));
  const path = event.dest ?? event.target;
  const { seq, kind, op, cause, evidence, messages, ...fields } = event as Event & { messages?: Message[] };
  return (
    <div class="scroll">
      <p class="headline">
        <span class={`op ${kind} ${op}`}>{op}</span> <code>{object ?? event.target}</code>
      </p>
      <p class="muted">{duration(millis(event.time) - millis(story.start))} into the run</p>
      {findings.map((f) => (
        <p key={f.id}>
          <FindingBadge finding={f} /> {f.title}
        </p>
      ))}
      {cause && (
        <>
          <h3>Why</h3>
          <p>
            <Why story={story} cause={cause} call={event.call} />
            {evidence && (
              <span class="muted"> by {evidence.join() === "time" ? "time alone" : evidence.join(" and ")}</span>
            )}
          </p>
          {call && <pre>{call.request}</pre>}
        </>
      )}
      <h3>Show in</h3>
      <p class="links">
        <a href={to("log", { event: seq })}>Log</a>
        <a href={to("timeline", { at: millis(event.time) - millis(story.start), event: seq })}>Timeline</a>
        {event.turn && <a href={to("story", { call: event.call, turn: event.turn })}>Story</a>}
        {event.proc && <a href={to("processes", { proc: event.proc })}>Process tree</a>}
        {event.proc && <a href={to("log", { proc: event.proc })}>Events of this process</a>}
        {kind === "file" && <a href={to("files", { show: "all", path })}>Files</a>}
        {kind === "net" && <a href={to("hosts")}>Hosts</a>}
        {path && <a href={to("log", { exact: event.host ?? path })}>Events on this target</a>}
      </p>
      {messages && <h3>New messages</h3>}
      {messages?.map(({ role, text, ...rest }, i) => (
        <div key={i} class="message">
          <p class="muted">
            <strong>{role}</strong>{" "}
            {Object.entries(rest)
              .map(([name, value]) => `${name}: ${pretty(value)}`)
              .join(", ")}
          </p>
          {text && <pre>{text}</pre>}
        </div>
      ))}
      <h3>Fields</h3>
      <dl class="fields">
        {Object.entries({ kind, ...fields }).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{pretty(value)}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
