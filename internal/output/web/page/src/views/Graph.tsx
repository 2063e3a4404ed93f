import { useContext } from "preact/hooks";
import type { Comparison, Edge, RunInfo, Story } from "../api";
import { Choice, IncompleteRuns, Pending } from "../components/common";
import { EdgeList, kinds, Star } from "../components/Star";
import { SourceContext, useApi, useRunApi, type ViewProps } from "../data";
import { count, date, score } from "../format";
import { to } from "../route";

const maxChoices = 300;

/** Gives edges one colour, or by default that of their kind. */
const coloured = (edges: Edge[], tone?: string) => edges.map((edge) => ({ ...edge, tone: tone ?? `is-${edge.kind}` }));

export function Graph({ story, params }: ViewProps) {
  const { exportedRun } = useContext(SourceContext);
  return (
    <section class="view">
      {!exportedRun && <ComparePicker story={story} params={params} />}
      <div class="scroll">
        {params.against ? <Difference story={story} other={params.against} /> : <RunGraph story={story} />}
      </div>
    </section>
  );
}

function ComparePicker({ story, params }: ViewProps) {
  const others = (useApi<RunInfo[]>("runs").value ?? []).filter((run) => run.id !== story.id).slice(0, maxChoices);
  const choices = others.map((run): [string, string] => [run.id, `${run.name || run.id} · ${date(run.start)}`]);
  return (
    <div class="toolbar">
      <span class="muted">Compare with</span>
      <Choice name="against" params={params} choices={[["", "no other run"], ...choices]} />
    </div>
  );
}

function RunGraph({ story }: { story: Story }) {
  const { value, error } = useRunApi<Edge[]>(story, "graph");
  if (!value) return <Pending error={error} />;
  if (value.length === 0) return <p class="empty">This run did nothing but its agent’s housekeeping.</p>;
  const edges = coloured(value);
  return (
    <div class="page">
      <Star
        centre="run"
        left={edges.filter((edge) => edge.kind !== "read")}
        right={edges.filter((edge) => edge.kind === "read")}
      />
    </div>
  );
}

function Difference({ story, other }: { story: Story; other: string }) {
  const { value, error } = useApi<Comparison>("compare", { runs: `${story.id},${other}` }, story);
  if (!value?.difference) return <Pending error={error} />;
  const { overall, only, both, kinds: scores } = value.difference;
  return (
    <div class="page">
      <IncompleteRuns comparison={value} />
      <div class="chips scores">
        <h1 class="finding-title">Similarity {score(overall)}</h1>
        {kinds.map(
          (kind) =>
            scores[kind] !== undefined && (
              <span key={kind} class="muted">
                {kind} <b>{score(scores[kind])}</b>
              </span>
            ),
        )}
      </div>
      {only[0].length + only[1].length === 0 ? (
        <p class="notice">
          Both runs used the same commands, files and hosts{overall < 1 && ", though with different weights"}.
        </p>
      ) : (
        <>
          <p class="chips scores sides">
            <span class="key first">
              only {value.short_names[0]} <span class="muted">{count(only[0].length, "edge")}</span>
            </span>
            <span class="key second">
              <a href={to("graph", {}, other)}>only {value.short_names[1]}</a>{" "}
              <span class="muted">{count(only[1].length, "edge")}</span>
            </span>
          </p>
          <Star centre={score(overall)} left={coloured(only[0], "first")} right={coloured(only[1], "second")} />
        </>
      )}
      <EdgeList title="In both runs" edges={coloured(both)} />
    </div>
  );
}
