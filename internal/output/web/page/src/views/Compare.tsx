import { useMemo, useState } from "preact/hooks";
import type { Comparison, RunInfo } from "../api";
import { Field, IncompleteRuns, Pending } from "../components/common";
import { useApi } from "../data";
import { count, score } from "../format";
import { type Params, to } from "../route";

const maxRuns = 100;

export function Compare({ params }: { params: Params }) {
  const { value, error } = useApi<RunInfo[]>("runs", { search: params.search ?? "" });
  const runs = value?.filter((run) => !run.error) ?? [];
  return (
    <section class="view">
      <div class="toolbar">
        <Field name="search" label="Search for the runs to compare" params={params} wide />
        <span class="muted">
          {runs.length > maxRuns && `the newest ${maxRuns} of `}
          {value && count(runs.length, "run")}
        </span>
      </div>
      {!value ? (
        <Pending error={error} />
      ) : runs.length < 2 ? (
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
    const { runs, names, short_names, similarity, clusters, outliers } = comparison;
    const order = clusters.flat().map((id) => {
      const at = runs.indexOf(id);
      return { id, at, name: short_names[at], title: `${id} ${names[at]}` };
    });
    const cell = Math.max(Math.min(Math.floor(900 / order.length), 52), 11);
    const [fontSize, side, top] = [Math.min(cell - 1, 13), cell * order.length, 22];
    const margin = 40 + 0.62 * fontSize * Math.max(...short_names.map((name) => name.length));
    return (
      <svg width={margin + side + 1} height={top + side + 1} aria-label="Similarity of each pair of runs">
        {order.map(
          (run, x) =>
            (cell >= 20 || x % 5 === 4) && (
              <text key={run.id} class="number" x={margin + (x + 0.5) * cell} y={top / 2} text-anchor="middle">
                {x + 1}
              </text>
            ),
        )}
        {order.map((a, y) => (
          <g key={a.id} transform={`translate(${margin} ${top + y * cell})`} font-size={fontSize}>
            <a href={to("graph", {}, a.id)} class={outliers.includes(a.id) ? "outlier" : undefined}>
              <title>{a.title}</title>
              <text class="name" x={30 - margin} y={cell / 2}>
                {a.name}
              </text>
            </a>
            <text class="number" x={22 - margin} y={cell / 2} text-anchor="end">
              {y + 1}
            </text>
            {order.map((b, x) => {
              const alike = similarity[a.at]?.[b.at] ?? 0;
              const text = `${a.name} and ${b.name}: ${score(alike)}`;
              const href = to("graph", { against: a === b ? undefined : b.id }, a.id);
              return (
                <a key={b.id} href={href} aria-label={text} tabindex={-1} onMouseEnter={() => onHover(text)}>
                  <rect x={x * cell} width={cell} height={cell} fill-opacity={0.03 + 0.6 * alike} />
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
              <rect key={cluster[0]} class="cluster" x={margin + from} y={top + from} width={size} height={size} />
            )
          );
        })}
      </svg>
    );
  }, [comparison, onHover]);
}
