import type { RunInfo } from "../api";
import { Field, Pending, Status } from "../components/common";
import { useApi, useTicks } from "../data";
import { command, cost, count, date, elapsed, number } from "../format";
import { type Params, to } from "../route";

export const maxRows = 300;
/** The most runs that a fleet's server lists: maxFleetRuns in fleet.go. */
const maxFleetRuns = 1000;
const labels = (run: RunInfo) =>
  Object.entries(run.labels ?? {})
    .filter(([key]) => !run.job || key !== (run.labels?.job ? "job" : "traceparent"))
    .map(([key, value]) => `${key}=${value}`);

/** Returns the runs that contain every word of a query. */
export function search(runs: RunInfo[], query = ""): RunInfo[] {
  const words = query.toLowerCase().split(/\s+/);
  return runs.filter((run) => {
    const text = [run.id, run.name, run.machine, run.command, run.workspace, run.state, run.worst, ...labels(run)]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

export function Runs({ params }: { params: Params }) {
  const { value, error } = useApi<RunInfo[]>("runs", {}, useTicks(1000));
  const isFleet = useApi<{ fleet: boolean }>("server").value?.fleet;
  if (!value || error) return <Pending error={error} />;
  const runs = search(value, params.search);
  return (
    <section class="view">
      <div class="toolbar">
        <Field name="search" label="Search by name, command, directory, label or severity" params={params} wide />
        <span class="muted">
          {runs.length > maxRows && `the newest ${maxRows} of `}
          {count(runs.length, "run")}
          {isFleet && value.length === maxFleetRuns && (
            <>
              , among the fleet's newest {number(maxFleetRuns)}. <a href={to("overview")}>The overview</a> finds older
              ones
            </>
          )}
        </span>
      </div>
      <div class="scroll">
        <RunTable runs={runs} />
        {value.length === 0 && (
          <p class="empty">
            No runs yet. Record one with <code>tattle run -- CMD</code>, or try <code>tattle demo</code>.
          </p>
        )}
      </div>
    </section>
  );
}

export function RunTable({ runs }: { runs: RunInfo[] }) {
  return (
    <table class="runs">
      <thead>
        <tr>
          <th class="grow">Run</th>
          <th>Findings</th>
          <th>Status</th>
          <th class="wide-only">Started</th>
          <th class="wide-only figure">Took</th>
          <th class="wide-only figure">Calls</th>
          <th class="wide-only figure">Cost</th>
        </tr>
      </thead>
      <tbody>
        {runs.slice(0, maxRows).map((run) => (
          <RunRow key={run.id} run={run} />
        ))}
      </tbody>
    </table>
  );
}

function RunRow({ run }: { run: RunInfo }) {
  const summarised = run.events > 0;
  return (
    <tr>
      <td class="grow">
        <div class="chips">
          <a class="name" href={to("story", {}, run.id)}>
            {run.name || run.id}
          </a>
          {run.machine && (
            <a class="muted" href={to("overview", { machine: run.machine })}>
              on {run.machine}
            </a>
          )}
          {run.job && (
            <a class="badge" href={to("overview", { job: run.job })}>
              job {run.job.slice(0, 16)}
            </a>
          )}
          {labels(run).map((label) => (
            <a key={label} class="badge" href={to("runs", { search: label })}>
              {label}
            </a>
          ))}
          {run.protected && <span class="badge">protected</span>}
        </div>
        <code class={run.error ? "clip bad" : "clip muted"} title={run.workspace}>
          {run.error ?? command(run.command)}
        </code>
        {run.damage && <span class="clip bad">Unverified: {run.damage}</span>}
        {run.touches?.map((touch) => (
          <a
            key={`${touch.seq} ${touch.name}`}
            class="clip"
            href={to("log", { exact: touch.name, event: touch.seq }, run.id)}
          >
            {touch.op} {touch.name} {touch.error && `(${touch.error})`}
          </a>
        ))}
      </td>
      <td>
        {run.worst ? (
          <a class={`badge ${run.worst}`} href={to("findings", {}, run.id)}>
            {run.worst}
            {run.findings > 1 && ` +${run.findings - 1}`}
          </a>
        ) : (
          <span class="muted">{summarised ? (run.damage ? "unknown" : "none") : "…"}</span>
        )}
      </td>
      <td>
        <Status run={run} />{" "}
        {summarised && run.exit !== null && !run.complete && !run.damage && (
          <span class="badge medium" title={run.incomplete}>
            gaps
          </span>
        )}
      </td>
      <td class="wide-only">{date(run.start)}</td>
      <td class="wide-only figure">{elapsed(run)}</td>
      <td class="wide-only figure">{summarised && number(run.calls)}</td>
      <td class="wide-only figure">{cost(run.usage)}</td>
    </tr>
  );
}
