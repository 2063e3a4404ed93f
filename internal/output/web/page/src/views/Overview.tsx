import type { ComponentChildren } from "preact";
import type { FindingCount, FleetOverview, RunInfo, Spending } from "../api";
import { Choice, Field, Pending } from "../components/common";
import { useApi, useTicks } from "../data";
import { cost, count, date, number } from "../format";
import { type Params, to, withParams } from "../route";
import { maxRows, RunTable } from "./Runs";

const periods: [string, string][] = [
  ["", "Last 7 days"],
  ["1", "Today"],
  ["30", "Last 30 days"],
  ["365", "Last year"],
];

/** Shows a fleet's totals or, once a filter is set, the runs that match it. */
export function Overview({ params }: { params: Params }) {
  const { touched = "", job = "", machine = "" } = params;
  const filtered = touched || job || machine;
  return (
    <section class="view">
      <div class="toolbar">
        <Field name="touched" label="Which runs touched this file or host?" params={params} wide />
        <Field name="job" label="Job" params={params} />
        <Field name="machine" label="Machine" params={params} />
        {!filtered && <Choice name="days" params={params} choices={periods} />}
      </div>
      <div class="scroll">
        {filtered ? (
          <MatchingRuns filter={{ touched, job, machine }} sort={params.sort} />
        ) : (
          <Totals days={params.days || "7"} />
        )}
      </div>
    </section>
  );
}

function MatchingRuns({ filter, sort }: { filter: Params; sort?: string }) {
  const { value, error } = useApi<RunInfo[]>("fleet/runs", filter);
  if (!value) return <Pending error={error} />;
  if (value.length === 0)
    return <p class="empty">No run matches. Give a whole path or host, or a glob such as *.pem.</p>;
  return (
    <>
      {value.length > maxRows && (
        <p class="toolbar muted">The first {maxRows} matches. For more, use tattle runs --fleet.</p>
      )}
      <RunTable runs={value} sort={sort} />
    </>
  );
}

function Totals({ days }: { days: string }) {
  const { value, error } = useApi<FleetOverview>("fleet/overview", { days }, useTicks(30_000));
  if (!value || error) return <Pending error={error} />;
  return (
    <div class="page fleet">
      <p class="totals">
        {count(value.runs, "run")} on {count(value.machines, "machine")}, with {count(value.events, "event")}
      </p>
      <Findings title="Findings by rule" rows={value.by_rule} link={(row) => to("findings", {}, row.run)} />
      <Findings title="Findings by machine" rows={value.by_machine} link={(row) => withParams({ machine: row.name })} />
      <Costs title="Cost by model" rows={value.by_model} />
      <Costs title="Cost by label" rows={value.by_label} link={(row) => withParams({ job: row.name })} />
      <Card title="Hosts seen for the first time" columns={["First by", "When", "Runs"]} wide>
        {value.new_hosts.map((host) => (
          <tr key={host.name}>
            <Name name={host.name} href={withParams({ touched: host.name })} />
            <td class="figure wide-only">
              <a href={to("hosts", {}, host.run)}>{host.run}</a> <span class="muted">on {host.machine}</span>
            </td>
            <td class="figure">{date(host.first)}</td>
            <td class="figure">{number(host.runs)}</td>
          </tr>
        ))}
      </Card>
    </div>
  );
}

function Findings(props: { title: string; rows: FindingCount[]; link: (row: FindingCount) => string }) {
  return (
    <Card title={props.title} columns={["Runs", "Worst", "Findings"]}>
      {props.rows.map((row) => (
        <tr key={row.name}>
          <Name name={row.name} href={props.link(row)} />
          <td class="figure wide-only">{number(row.runs)}</td>
          <td class="figure">
            <span class={`badge ${row.worst}`}>{row.worst}</span>
          </td>
          <td class="figure">{number(row.findings)}</td>
        </tr>
      ))}
    </Card>
  );
}

function Costs({ title, rows, link }: { title: string; rows: Spending[]; link?: (row: Spending) => string }) {
  return (
    <Card title={title} columns={["Runs", "Tokens", "Cost"]}>
      {rows.map((row) => (
        <tr key={row.name}>
          <Name name={row.name} href={link?.(row)} />
          <td class="figure wide-only">{number(row.runs)}</td>
          <td class="figure">{number(row.input + row.output)}</td>
          <td class="figure">{row.priced ? cost(row) : row.cost_usd ? `over ${cost(row)}` : "no price"}</td>
        </tr>
      ))}
    </Card>
  );
}

function Name({ name, href }: { name: string; href?: string }) {
  return (
    <td class="grow" title={name}>
      {href ? (
        <a class="clip" href={href}>
          {name}
        </a>
      ) : (
        <span class="clip">{name}</span>
      )}
    </td>
  );
}

/** A table whose first column of figures is hidden on a narrow screen. */
function Card(props: { title: string; columns: string[]; wide?: boolean; children: ComponentChildren[] }) {
  return (
    <div class={props.wide ? "card wide" : "card"}>
      <table>
        <thead>
          <tr>
            <th>
              <h3>{props.title}</h3>
            </th>
            {props.columns.map((column, i) => (
              <th key={column} class={i ? "figure" : "figure wide-only"}>
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{props.children}</tbody>
      </table>
      {props.children.length === 0 && <p class="empty">None in this period.</p>}
    </div>
  );
}
