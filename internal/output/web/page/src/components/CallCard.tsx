import { useContext } from "preact/hooks";
import type { Call, Effects, Story } from "../api";
import { bytes, count, duration, millis, short } from "../format";
import { useRemembered } from "../history";
import { to, toEvent } from "../route";
import { SearchContext } from "../search";
import { type Passage, passagesOfCall } from "../texts";
import { FindingBadge } from "./common";
import { CallDiff, useHasContents } from "./Diff";
import { EffectList } from "./Effects";
import { Collapsed, Highlighted, MatchCount, Whole } from "./Passage";

/** Shows a tool call: what the model asked for, what happened, and the result that the model got. */
export function CallCard({ story, call, chosen }: { story: Story; call: Call; chosen: boolean }) {
  const findings = story.findings.filter((f) => f.call === call.id);
  const hasContents = useHasContents(story);
  const started = story.agents.filter((agent) => agent.call === call.id);
  const { request, arguments: args, result } = passagesOfCall(call);
  const effects = withEditShown(call);
  const tone = findings[0]?.severity ?? (call.went_wrong ? "failed" : "");
  return (
    <div class={`card call ${tone} ${chosen ? "chosen" : ""}`} data-anchor={`call ${call.id}`}>
      <div class="asked">
        <div class="chips">
          <a class="name" href={to("story", { call: call.id })} title={call.id}>
            {call.name}
          </a>
          {call.status && <span class={call.went_wrong ? "badge status failed" : "badge status"}>{call.status}</span>}
          {call.edit && (
            <span class="badge edit" title="Lines added and removed">
              {call.edit.text}
            </span>
          )}
          <a class="muted" href={to("timeline", { at: millis(call.run_start ?? call.start) - millis(story.start) })}>
            {timing(call)}
          </a>
          {findings.slice(0, 5).map((f) => (
            <FindingBadge key={f.id} finding={f} />
          ))}
        </div>
        <pre>
          <Highlighted passage={request} />
        </pre>
        {args.length > 0 && (
          <Collapsed label="Arguments" passages={args}>
            {args.map((argument) => (
              <div key={argument.id} class="argument">
                <span class="muted">{argument.name}</span>
                <pre>
                  <Highlighted passage={argument} />
                </pre>
              </div>
            ))}
          </Collapsed>
        )}
      </div>
      <div class="did">
        {started.map(({ id }) => (
          <p key={id}>
            Started <a href={to("story", { turn: story.turns.find((turn) => turn.agent === id)?.turn })}>{id}</a>
          </p>
        ))}
        {(call.effects.events > 0 || (started.length === 0 && call.end)) && (
          <EffectList story={story} effects={effects} filter={{ call: call.id }} />
        )}
      </div>
      {call.regression && <Regression story={story} {...call.regression} />}
      {result.text && <Result story={story} call={call} result={result} />}
      {effects.changed?.items.some((item) => !item.routine) && hasContents && <CallDiff story={story} call={call} />}
    </div>
  );
}

/** The change that an edit asked for is routine, but it is also the proof that the edit took effect. */
function withEditShown({ effects, edit }: Call): Effects {
  if (!edit || !effects.changed) return effects;
  const items = effects.changed.items.map((item) => ({ ...item, routine: item.routine && item.target.endsWith("/") }));
  return { ...effects, changed: { ...effects.changed, items } };
}

/** Says when a failed command last succeeded, and links to the calls that changed files since, the likeliest first. */
function Regression({ story, passed, changes }: { story: Story; passed: string; changes: string[] }) {
  const suspects = changes.flatMap((change) => story.calls.find(({ id }) => id === change) ?? []).reverse();
  return (
    <div class="regression chips">
      <span>
        This{" "}
        <a href={to("story", { call: passed })}>passed in turn {story.calls.find(({ id }) => id === passed)?.turn}</a>.
        Changed since:
      </span>
      {suspects.map(({ id, turn, effects: { changed } }) => (
        <a key={id} href={to("story", { call: id })}>
          <code>{short(story, changed?.items[0]?.target ?? "")}</code>
          {changed && changed.total > 1 && ` and ${count(changed.total - 1, "other file")}`}{" "}
          <span class="muted">(turn {turn})</span>
        </a>
      ))}
    </div>
  );
}

/** A shorter wait, in milliseconds, is the agent's own overhead. */
const notableWait = 1000;

function timing({ start, end, run_start, run_end, procs }: Call): string {
  if (!run_start) return end ? `result after ${duration(millis(end) - millis(start))}` : "";
  const wait = millis(run_start) - millis(start);
  // A call without a process is timed from its first action to its last, so one action gives it no length.
  const length = run_end ? millis(run_end) - millis(run_start) : 0;
  return [
    length >= 0.1 && `ran ${procs?.length ? "" : "at least "}${duration(length)}`,
    wait >= notableWait && `started after ${duration(wait)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Shows the last lines of a result, and all of it on request or while the search's current match is in it. */
function Result({ story, call, result }: { story: Story; call: Call; result: Passage }) {
  const [isExpanded, setExpanded] = useRemembered(result.id, false);
  const hasMatch = useContext(SearchContext).current?.passage === result.id;
  const lines = result.text.split("\n");
  const room = call.went_wrong ? 12 : 6;
  const tail = lines.length > room + 3 ? lines.slice(-room) : lines;
  const isCut = tail.length < lines.length || result.wholeAt !== undefined;
  const isWhole = !isCut || isExpanded || hasMatch;
  return (
    <div class="result">
      <p class="chips muted">
        {isWhole ? "Result" : "End of the result"}
        {isCut && !hasMatch && (
          <button type="button" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
            {isExpanded ? "Show only the end" : `Show all (${bytes(call.result_bytes ?? 0)})`}
          </button>
        )}
        {isCut && <MatchCount passages={[result]} />}
        <a href={toEvent(call.result_seq ?? 0)} title="The request that carried it, with colour codes and wrapping">
          As sent
        </a>
      </p>
      <pre class={isWhole ? "whole" : undefined}>
        {isWhole ? (
          <Whole story={story} passage={result} />
        ) : (
          <Highlighted passage={{ ...result, text: tail.join("\n") }} />
        )}
      </pre>
    </div>
  );
}
