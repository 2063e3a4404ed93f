import type { RunInfo, Severity } from "../api";
import { Field, Pending, Status } from "../components/common";
import { useApi, useTicks } from "../data";
import { command, cost, count, date, elapsed, millis, number, visible } from "../format";
import { type Params, to, withParams } from "../route";

export const maxRows = 300;
/** The most runs that a fleet's server lists: maxFleetRuns in fleet.go. */
const maxFleetRuns = 1000;

export function Runs({ params }: { params: Params }) {
  const { search = "" } = params;
  // A search reads every conversation, so it is repeated less often than the plain list.
  const { value, error } = useApi<RunInfo[]>("runs", { search }, useTicks(search ? 3000 : 1000));
  const isFleet = useApi<{ fleet: boolean }>("server").value?.fleet;
  const runs = error ? undefined : value?.filter((run) => !run.unsearched);
  return (
    <section class="view">
      <div class="toolbar">
        <Field name="search" label={isFleet ? "Search runs" : "Search runs and conversations"} params={params} wide />
        <span class="muted" role="status">
          {runs && `${runs.length > maxRows ? `the first ${maxRows} of ` : ""}${count(runs.length, "run")}`}
          {isFleet && (search || value?.length === maxFleetRuns) && (
            <>
              {" "}
              among the fleet's newest {number(maxFleetRuns)}
              {search && ", by their first prompts"}. <a href={to("overview")}>The overview</a> finds older ones
            </>
          )}
        </span>
      </div>
      <div class="scroll">
        {!runs && <Pending error={error} />}
        {runs && runs.length > 0 && <RunTable runs={runs} sort={params.sort} />}
        {runs?.length === 0 && (search ? <NoMatch /> : <NoRuns />)}
        {value
          ?.filter((run) => run.unsearched)
          .map((run) => (
            <p key={run.id} class="notice bad">
              Run {run.id} cannot be searched: {run.error}
            </p>
          ))}
      </div>
    </section>
  );
}

const NoRuns = () => (
  <p class="empty">
    No runs yet. Record one with <code>tattle run -- CMD</code>, or try <code>tattle demo</code>.
  </p>
);

const searchHelp = [
  ["pars", "the start of a word"],
  ["*sql", "text anywhere in a word"],
  ['"rate limit"', "these words in a row, and never a filter"],
  ["pr=12", "this label"],
  ["high, live", "this worst finding, or state"],
  ["since:7d until:yesterday", "runs in this period"],
  ["touched:src/main.go", "runs that touched this path or host"],
];

const NoMatch = () => (
  <div class="empty">
    <p>No run matches. A run must match every term:</p>
    <dl class="search-help">
      {searchHelp.map(([example, meaning]) => [
        <dt key={example}>
          <code>{example}</code>
        </dt>,
        <dd key={meaning}>{meaning}</dd>,
      ])}
    </dl>
  </div>
);

const severities: Severity[] = ["info", "low", "medium", "high", "critical"];
const title = (run: RunInfo) => run.name || run.id;

/** A column sorts by its key: text upwards and numbers downwards, at the first click. Unknown values come last. */
interface Column {
  name: string;
  class?: string;
  key: (run: RunInfo) => string | number | undefined;
  text?: boolean;
}

const analysed = (run: RunInfo) => run.events > 0;
/** Ranks a run's status, from a clean exit to the most troubling. */
const trouble = (run: RunInfo) => (run.error || run.damage ? 1002 : (run.exit ?? (run.state === "live" ? 1000 : 1001)));

const columns: Column[] = [
  { name: "Run", class: "grow", key: title, text: true },
  { name: "Folder", class: "wide-only", key: (run) => run.workspace, text: true },
  {
    name: "Findings",
    key: (run) => (analysed(run) ? (run.worst ? severities.indexOf(run.worst) * 1e9 : 0) + run.findings : undefined),
  },
  { name: "Status", key: trouble },
  { name: "Started", class: "wide-only", key: (run) => millis(run.start) },
  { name: "Took", class: "wide-only figure", key: (run) => millis(run.end) - millis(run.start) },
  { name: "Calls", class: "wide-only figure", key: (run) => (analysed(run) ? run.calls : undefined) },
  { name: "Changes", class: "wide-only figure", key: (run) => run.changes },
  { name: "Cost", class: "wide-only figure", key: (run) => run.usage.cost_usd },
];

const collator = new Intl.Collator(undefined, { numeric: true });

function sorted(runs: RunInfo[], column: Column, descending: boolean): RunInfo[] {
  return [...runs].sort((runA, runB) => {
    const [a, b] = [column.key(runA), column.key(runB)];
    if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
    return (column.text ? collator.compare(`${a}`, `${b}`) : Number(a) - Number(b)) * (descending ? -1 : 1);
  });
}

/** sort is a column's name in lower case, after a minus sign for descending order. */
export function RunTable({ runs, sort }: { runs: RunInfo[]; sort?: string }) {
  const named = (order: string) => columns.find((column) => column.name.toLowerCase() === order.replace(/^-/, ""));
  const order = sort && named(sort) ? sort : "-started";
  const [current, descending] = [named(order) as Column, order.startsWith("-")];
  return (
    <table class="runs">
      <thead>
        <tr>
          {columns.map((column) => {
            const next = `${(column === current ? descending : column.text) ? "" : "-"}${column.name.toLowerCase()}`;
            return (
              <th
                key={column.name}
                class={column.class}
                aria-sort={column === current ? (descending ? "descending" : "ascending") : undefined}
              >
                <a href={withParams({ sort: next })}>{column.name}</a>
              </th>
            );
          })}
        </tr>
      </thead>
      <tbody>
        {sorted(runs, current, descending)
          .slice(0, maxRows)
          .map((run) => (
            <RunRow key={run.id} run={run} sort={sort} />
          ))}
      </tbody>
    </table>
  );
}

const labels = (run: RunInfo) =>
  Object.entries(run.labels ?? {})
    .filter(([key]) => !run.job || key !== (run.labels?.job ? "job" : "traceparent"))
    .map(([key, value]) => `${key}=${value}`);

/** Quotes a filter's value for the search box, whose syntax is that of ParseQuery in runlist. */
const quote = (value: string) => (/[\s"]/.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : value);
const labelTerm = (label: string) => (/^[\w.-]+=[^\s"]*$/.test(label) ? label : `label:${quote(label)}`);

function fromHome({ home = "" }: RunInfo, path: string): string {
  return home.length > 1 && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

function RunRow({ run, sort }: { run: RunInfo; sort?: string }) {
  const { workspace = "" } = run;
  return (
    <tr>
      <td class="grow">
        <div class="chips">
          <a class="name" href={to("story", {}, run.id)}>
            {title(run)}
          </a>
          {run.prompt && (
            <code class="muted" title={visible(run.command)}>
              {visible(command(run.command).split(" ")[0] ?? "")}
            </code>
          )}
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
            <a key={label} class="badge" href={to("runs", { search: labelTerm(label), sort })}>
              {label}
            </a>
          ))}
          {run.protected && <span class="badge">protected</span>}
        </div>
        {run.prompt ? (
          <span class="clip" title={visible(run.prompt)}>
            {visible(run.prompt)}
          </span>
        ) : (
          <code class={run.error ? "clip bad" : "clip muted"}>{visible(run.error ?? command(run.command))}</code>
        )}
        {run.damage && <span class="clip bad">Unverified: {run.damage}</span>}
        <Evidence run={run} />
      </td>
      <td class="wide-only">
        <a class="folder" href={to("runs", { search: `folder:${quote(workspace)}`, sort })} title={visible(workspace)}>
          <bdi>{visible(fromHome(run, workspace))}</bdi>
        </a>
      </td>
      <td>
        <WorstFinding run={run} />
      </td>
      <td>
        {run.error ? <span class="badge critical">unreadable</span> : <Status run={run} />}{" "}
        {analysed(run) && run.exit !== null && !run.complete && !run.damage && (
          <span class="badge medium" title={run.incomplete}>
            gaps
          </span>
        )}
      </td>
      <td class="wide-only">{date(run.start)}</td>
      <td class="wide-only figure">{elapsed(run)}</td>
      <td class="wide-only figure">{analysed(run) && number(run.calls)}</td>
      <td class="wide-only figure">
        {run.changes ? <a href={to("files", { list: "changes" }, run.id)}>{number(run.changes)}</a> : run.changes}
      </td>
      <td class="wide-only figure">{costOf(run)}</td>
    </tr>
  );
}

function costOf({ usage, usage_incomplete }: RunInfo): string {
  if (usage.cost_usd === undefined) return usage_incomplete || usage.input + usage.output > 0 ? "unknown" : "";
  return `${usage_incomplete ? "≥" : ""}${cost(usage)}`;
}

function WorstFinding({ run }: { run: RunInfo }) {
  if (run.worst)
    return (
      <a class={`badge ${run.worst}`} href={to("findings", {}, run.id)}>
        {run.worst}
        {run.findings > 1 && ` +${run.findings - 1}`}
      </a>
    );
  let text = run.complete ? "none" : run.state === "live" ? "none yet" : "none seen";
  if (run.error || run.damage) text = "unknown";
  else if (!analysed(run)) text = "…";
  return (
    <span class="muted" title={run.incomplete}>
      {text}
    </span>
  );
}

/** Shows why a run matches: what it touched, and the words that were found. */
function Evidence({ run }: { run: RunInfo }) {
  return (
    <>
      {run.touches?.map((touch) => (
        <a
          key={`${touch.seq} ${touch.name}`}
          class="clip matched"
          href={to("log", { exact: touch.name, event: touch.seq }, run.id)}
        >
          <span class="muted">{touch.change ?? touch.op}</span> {visible(fromHome(run, touch.name))}{" "}
          {touch.error && `(${touch.error})`}
        </a>
      ))}
      {run.matches?.map((match, i) => (
        <a
          key={i}
          class="clip matched"
          href={to("story", match.call ? { call: match.call } : { turn: match.turn || undefined }, run.id)}
        >
          <span class="muted">{match.in}</span> {visible(match.before)}
          <mark>{visible(match.text)}</mark>
          {visible(match.after)}
        </a>
      ))}
    </>
  );
}
