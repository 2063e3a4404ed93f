import { useContext } from "preact/hooks";
import type { Comparison, Edge, RunInfo, Story } from "../api";
import { Choice, IncompleteRuns, Pending } from "../components/common";
import { kinds, Star } from "../components/Star";
import { SourceContext, useApi, useRunApi, type ViewProps } from "../data";
import { count, date, score } from "../format";
import { to } from "../route";

const maxChoices = 300;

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
  return (
    <div class="page">
      <Star centre="run" edges={value.map((edge) => ({ ...edge, tone: `is-${edge.kind}` }))} />
    </div>
  );
}

function Difference({ story, other }: { story: Story; other: string }) {
  const { value, error } = useApi<Comparison>("compare", { runs: `${story.id},${other}` }, story);
  if (!value?.difference) return <Pending error={error} />;
  const { overall, only, both, kinds: scores } = value.difference;
  const groups = [
    { tone: "first", edges: only[0], label: `only ${story.name || story.id}` },
    { tone: "second", edges: only[1], label: <a href={to("graph", {}, other)}>only {value.names[1] || other}</a> },
    { tone: "both", edges: both, label: "both" },
  ];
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
      <p class="chips scores">
        {groups.map(({ tone, edges, label }) => (
          <span key={tone} class={`key ${tone}`}>
            {label} <span class="muted">{count(edges.length, "edge")}</span>
          </span>
        ))}
      </p>
      <Star centre={score(overall)} edges={groups.flatMap(({ tone, edges }) => edges.map((e) => ({ ...e, tone })))} />
    </div>
  );
}
