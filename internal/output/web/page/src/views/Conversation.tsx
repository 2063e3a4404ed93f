import { useContext, useLayoutEffect } from "preact/hooks";
import type { Call, Story, Turn } from "../api";
import { CallCard } from "../components/CallCard";
import { Disclosure } from "../components/common";
import { Lazy } from "../components/Lazy";
import { Collapsed, Highlighted, Whole } from "../components/Passage";
import type { ViewProps } from "../data";
import { cost, elapsed, tokens } from "../format";
import { to, toEvent } from "../route";
import { scrollTo } from "../scroll";
import { type Listed, SearchContext } from "../search";
import { passagesOfTurn } from "../texts";

/** A long conversation is drawn in blocks of this many turns, as they come into view. */
const blockSize = 20;
/** Up to this many blocks are all drawn, so that the browser's own search and selection reach them. */
const maxEagerBlocks = 5;

/** Lists a run's turns with their calls, or only the calls that went wrong with their turns. */
export function listTurns(story: Story, onlyFailed: boolean): Listed[] {
  const byTurn = new Map<number | undefined, Call[]>(story.turns.map(({ turn }) => [turn, []]));
  for (const call of story.calls) if (!onlyFailed || call.went_wrong) byTurn.get(call.turn)?.push(call);
  const hasWork = story.turns.some((turn) => !turn.aside);
  return story.turns
    .map((turn) => ({ turn, calls: byTurn.get(turn.turn) ?? [], isAside: hasWork && !!turn.aside }))
    .filter(({ calls }) => !onlyFailed || calls.length > 0);
}

export function Conversation({ story, params, listed }: ViewProps & { listed: Listed[] }) {
  const { current } = useContext(SearchContext);
  const wanted = story.calls.find((call) => call.id === params.call)?.turn ?? Number(params.turn);
  useLayoutEffect(() => {
    if (params.call || params.turn) scrollTo(".chosen", "start");
  }, [params.call, params.turn]);
  useLayoutEffect(() => {
    if (current) scrollTo("mark.current", "center");
  }, [params.search, params.show, current?.number]);

  const firstWithCalls = listed.find(({ calls }) => calls.length > 0);
  const blocks = Array.from({ length: Math.ceil(listed.length / blockSize) }, (_, i) =>
    listed.slice(i * blockSize, (i + 1) * blockSize),
  );
  return (
    <div class="conversation">
      {blocks.map((block, i) => (
        <Lazy
          key={`${params.show} ${i}`}
          anchor={`block ${i}`}
          estimate={block.reduce((height, { calls }) => height + 40 + 130 * calls.length, 0)}
          eager={
            blocks.length <= maxEagerBlocks || block.some(({ turn }) => [wanted, current?.turn].includes(turn.turn))
          }
        >
          {block.map((item) => (
            <TurnView
              key={item.turn.turn}
              story={story}
              {...item}
              chosen={item.turn.turn === wanted ? (params.call ?? true) : false}
              hasHeadings={item === firstWithCalls}
            />
          ))}
        </Lazy>
      ))}
    </div>
  );
}

interface TurnProps extends Listed {
  story: Story;
  /** Whether the URL names the turn, or the id of the call that it names. */
  chosen: boolean | string;
  hasHeadings: boolean;
}

function TurnView({ story, turn, calls, isAside, chosen, hasHeadings }: TurnProps) {
  const { prompt, thinking, text, error } = passagesOfTurn(turn);
  const thought = turn.thinking && (
    <Collapsed label="Thinking" passages={[thinking]}>
      <p class="prose muted thinking">
        <Whole story={story} passage={thinking} />
      </p>
    </Collapsed>
  );
  const words = (
    <>
      {thought}
      {turn.text && (
        <p class="prose">
          <Highlighted passage={text} />
        </p>
      )}
      {turn.error && (
        <p class="prose bad">
          <strong>The request failed:</strong> <Highlighted passage={error} />
        </p>
      )}
    </>
  );
  return (
    <>
      {turn.prompt && !isAside && (
        <div class="prompt" data-anchor={prompt.id}>
          <h3>Prompt{story.agents.length > 1 && ` to ${turn.agent}`}</h3>
          <p class="prose">
            <Highlighted passage={prompt} />
          </p>
        </div>
      )}
      <article class={chosen === true ? "turn chosen" : "turn"} data-anchor={`turn ${turn.turn}`}>
        <a class="turn-number" href={toEvent(turn.seq)} title={`The request of turn ${turn.turn}`}>
          {turn.turn}
        </a>
        <div class="said">
          <div>
            {isAside ? (
              <Disclosure name={`aside ${turn.turn}`} summary="Side request" startsOpen={chosen === true}>
                <p class="prose muted">{turn.prompt ?? "The agent program made this request for itself."}</p>
                {words}
              </Disclosure>
            ) : (
              words
            )}
          </div>
          <TurnFacts story={story} turn={turn} />
        </div>
        {hasHeadings && (
          <div class="columns">
            <h3>The model asked for</h3>
            <h3>What really happened</h3>
          </div>
        )}
        {calls.map((call) => (
          <CallCard key={call.id} story={story} call={call} chosen={call.id === chosen} />
        ))}
      </article>
    </>
  );
}

function TurnFacts({ story, turn }: { story: Story; turn: Turn }) {
  const hasUsage = turn.usage.input + turn.usage.output > 0;
  const facts = [
    story.agents.length > 1 && turn.agent,
    turn.model,
    !turn.end && (story.state === "live" ? "no answer yet" : "no answer recorded"),
    hasUsage && tokens(turn.usage),
    hasUsage && cost(turn.usage),
    elapsed(turn),
  ];
  return (
    <span class="muted">
      {turn.retry_of && (
        <>
          <a href={to("story", { turn: turn.retry_of })}>retry of turn {turn.retry_of}</a>
          {" · "}
        </>
      )}
      {facts.filter(Boolean).join(" · ")}
    </span>
  );
}
