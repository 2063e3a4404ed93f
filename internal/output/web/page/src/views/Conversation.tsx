import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Call, Story, Turn } from "../api";
import { FindingBadge } from "../components/common";
import { CallDiff, useHasContents } from "../components/Diff";
import { EffectList } from "../components/Effects";
import type { ViewProps } from "../data";
import { cost, count, elapsed, millis, number, pretty } from "../format";
import { to, toEvent } from "../route";

/** How many turns are drawn at first, and added at a time. */
const batch = 40;

export function Conversation({ story, params }: ViewProps) {
  const calls = useMemo(() => {
    const byTurn = new Map<number | undefined, Call[]>();
    for (const call of story.calls) byTurn.set(call.turn, [...(byTurn.get(call.turn) ?? []), call]);
    return byTurn;
  }, [story]);
  const wanted = story.calls.find((call) => call.id === params.call)?.turn ?? Number(params.turn);
  const hasWork = story.turns.some((turn) => !turn.aside);
  const turns = story.turns.filter((turn) => !turn.aside || !hasWork || turn.turn === wanted);
  const [skipped, setSkipped] = useState(Number.POSITIVE_INFINITY);
  const [extra, setExtra] = useState(batch);
  const target = Math.max(
    turns.findIndex((turn) => turn.turn === wanted),
    0,
  );
  const [first, last] = [Math.min(skipped, Math.max(target - batch, 0)), target + extra];

  const end = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!end.current || last >= turns.length) return;
    const observer = new IntersectionObserver(([seen]) => seen?.isIntersecting && setExtra((n) => n + batch));
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [last, turns.length]);
  useEffect(() => {
    if (params.call || params.turn) document.querySelector(".chosen")?.scrollIntoView({ block: "center" });
  }, [params.call, params.turn]);

  return (
    <div class="conversation">
      {first > 0 && (
        <button type="button" class="notice" onClick={() => setSkipped(Math.max(first - 5 * batch, 0))}>
          Show more of the {count(first, "earlier turn")}
        </button>
      )}
      {turns.slice(first, last).map((turn) => (
        <TurnView key={turn.turn} story={story} turn={turn} chosen={!params.call && turn.turn === wanted}>
          {turn.turn === story.calls[0]?.turn && (
            <div class="columns">
              <h3>The model asked for</h3>
              <h3>What really happened</h3>
            </div>
          )}
          {calls.get(turn.turn)?.map((call) => (
            <CallView key={call.id} story={story} call={call} chosen={call.id === params.call} />
          ))}
        </TurnView>
      ))}
      <div ref={end} />
    </div>
  );
}

function TurnView(props: { story: Story; turn: Turn; chosen: boolean; children?: preact.ComponentChildren }) {
  const { story, turn } = props;
  const details = [
    story.agents.length > 1 && turn.agent,
    turn.model,
    turn.end ? `${number(turn.usage.input)} in, ${number(turn.usage.output)} out` : "no answer yet",
    cost(turn.usage),
    elapsed(turn),
  ];
  return (
    <>
      {turn.prompt && (
        <div class="prompt">
          <h3>Prompt{story.agents.length > 1 && ` to ${turn.agent}`}</h3>
          <p class="prose">{turn.prompt}</p>
        </div>
      )}
      <article class={props.chosen ? "turn chosen" : "turn"}>
        <a class="turn-number" href={toEvent(turn.seq)} title={`The request of turn ${turn.turn}`}>
          {turn.turn}
        </a>
        <div class="said">
          <p class={turn.error ? "prose bad" : "prose"}>{turn.error ?? turn.text}</p>
          <span class="muted">{details.filter(Boolean).join(" · ")}</span>
        </div>
        {turn.thinking && (
          <details>
            <summary>Thinking</summary>
            <p class="prose muted">{turn.thinking}</p>
          </details>
        )}
        {props.children}
      </article>
    </>
  );
}

function CallView({ story, call, chosen }: { story: Story; call: Call; chosen: boolean }) {
  const findings = story.findings.filter((f) => f.call === call.id);
  const hasContents = useHasContents(story);
  const started = story.agents.filter((agent) => agent.call === call.id);
  return (
    <div class={`card call ${findings[0]?.severity ?? ""} ${chosen ? "chosen" : ""}`}>
      <div class="asked">
        <div class="chips">
          <a class="name" href={to("story", { call: call.id })} title={call.id}>
            {call.name}
          </a>
          <a class="muted" href={to("timeline", { at: millis(call.start) - millis(story.start) })}>
            {elapsed(call) || (story.state === "live" ? "running" : "no result")}
          </a>
          {call.failed && <span class="badge medium">{call.exit ? `exit ${call.exit}` : "failed"}</span>}
          {findings.slice(0, 5).map((f) => (
            <FindingBadge key={f.id} finding={f} />
          ))}
        </div>
        <pre>{call.request}</pre>
        <details>
          <summary>Arguments and result</summary>
          <pre>{pretty(call.arguments)}</pre>
          {call.result && <pre>{call.result}</pre>}
          {call.result_seq && <a href={toEvent(call.result_seq)}>The request that carried the whole result</a>}
        </details>
      </div>
      <div class="did">
        {started.map(({ id }) => (
          <p key={id}>
            Started <a href={to("story", { turn: story.turns.find((turn) => turn.agent === id)?.turn })}>{id}</a>
          </p>
        ))}
        {(call.effects.events > 0 || started.length === 0) && (
          <EffectList story={story} effects={call.effects} filter={{ call: call.id }} />
        )}
      </div>
      {call.effects.changed && hasContents && <CallDiff story={story} call={call} />}
    </div>
  );
}
