import { useMemo, useState } from "preact/hooks";
import type { Comparison, RunInfo } from "../api";
import { Field, IncompleteRuns, Pending } from "../components/common";
import { useApi } from "../data";
import { count, score } from "../format";
import { type Params, to } from "../route";
import { search } from "./Runs";

const maxRuns = 100;

export function Compare({ params }: { params: Params }) {
  const { value, error } = useApi<RunInfo[]>("runs");
  if (!value) return <Pending error={error} />;
  const runs = search(value, params.search).filter((run) => !run.error);
  return (
    <section class="view">
      <div class="toolbar">
        <Field name="search" label="Choose runs by name, command, directory, label or severity" params={params} wide />
        <span class="muted">
          {runs.length > maxRuns && `the newest ${maxRuns} of `}
          {count(runs.length, "run")}
        </span>
      </div>
      {runs.length < 2 ? (
        <p class="empty">It takes two runs to compare.</p>
      ) : (
        <Matrix ids={runs.slice(0, maxRuns).map((run) => run.id)} />
      )}
    </section>
  );
}

/** Rows and columns are sorted by cluster, so that each cluster is a block on the diagonal. */
function Matrix({ ids }: { ids: string[] }) {
  const { value, error } = useApi<Comparison>("compare", { runs: ids.join() });
  const [hovered, setHovered] = useState("");
  if (!value) return <Pending error={error} />;
  const clusters = value.clusters.filter((cluster) => cluster.length > 1).length;
  return (
    <div class="scroll">
      <div class="page">
        <p class="chips scores readout">
          <b>
            {count(clusters, "cluster")}, {count(value.outliers.length, "outlier")}
          </b>
          <span class="muted clip">{hovered || "A stronger colour is more alike. A cell opens the difference."}</span>
        </p>
        <div class="matrix">
          <Cells comparison={value} onHover={setHovered} />
        </div>
        <IncompleteRuns comparison={value} />
      </div>
    </div>
  );
}

function Cells({ comparison, onHover }: { comparison: Comparison; onHover: (text: string) => void }) {
  // The cells are memoised, since hovering over one must not render ten thousand again.
  return useMemo(() => {
    const { runs, names, similarity, clusters, outliers } = comparison;
    const order = clusters.flat().map((id) => ({ id, at: runs.indexOf(id), name: names[runs.indexOf(id)] || id }));
    const cell = Math.max(Math.min(Math.floor(900 / order.length), 52), 11);
    const [margin, side] = [190, cell * order.length];
    return (
      <svg width={margin + side + 1} height={side + 2} aria-label="Similarity of each pair of runs">
        {order.map((a, y) => (
          <g key={a.id} transform={`translate(${margin} ${1 + y * cell})`} font-size={Math.min(cell - 1, 13)}>
            <a href={to("graph", {}, a.id)} class={outliers.includes(a.id) ? "outlier" : undefined}>
              <text x="-8" y={cell / 2} text-anchor="end">
                {a.name.slice(0, 24)}
              </text>
            </a>
            {order.map((b, x) => {
              const alike = similarity[a.at]?.[b.at] ?? 0;
              const text = `${a.name} and ${b.name}: ${score(alike)}`;
              const href = to("graph", { against: a === b ? undefined : b.id }, a.id);
              return (
                <a key={b.id} href={href} aria-label={text} tabindex={-1} onMouseEnter={() => onHover(text)}>
                  <rect x={x * cell} width={cell} height={cell} fill-opacity={0.03 + 0.8 * alike} />
                  {cell >= 36 && (
                    <text x={(x + 0.5) * cell} y={cell / 2} text-anchor="middle">
                      {score(alike)}
                    </text>
                  )}
                </a>
              );
            })}
          </g>
        ))}
        {clusters.map((cluster) => {
          const [from, size] = [cell * order.findIndex((run) => run.id === cluster[0]), cell * cluster.length];
          return (
            cluster.length > 1 && (
              <rect key={cluster[0]} class="cluster" x={margin + from} y={1 + from} width={size} height={size} />
            )
          );
        })}
      </svg>
    );
  }, [comparison, onHover]);
}
