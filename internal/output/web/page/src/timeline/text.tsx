// This file has the timeline's figures as text: the legend, a span's caption, and the table.

import { useMemo } from "preact/hooks";
import { Choice } from "../components/common";
import { VirtualList } from "../components/VirtualList";
import { count, dollars, number } from "../format";
import { useRemembered } from "../history";
import { type Params, toEvent, withParams } from "../route";
import type { TimelineData } from "./lanes";
import { byStart, type Kind, kinds, type Span } from "./span";

const linkOf = ({ opens }: Span) => (typeof opens === "number" ? toEvent(opens) : opens);

export function open(span?: Span) {
  if (span) location.assign(linkOf(span));
}

export function Switcher({ params }: { params: Params }) {
  return (
    <span class="switcher">
      <a href={withParams({ as: undefined, lane: undefined })} aria-current={params.as !== "table"}>
        Chart
      </a>
      <a href={withParams({ as: "table" })} aria-current={params.as === "table"}>
        Table
      </a>
    </span>
  );
}

function Swatch({ kind, colour = kinds[kind][0] }: { kind: Kind; colour?: string }) {
  return <span class="swatch" data-kind={kind} style={{ "--swatch": `var(--${colour})` }} />;
}

export function Legend({ data }: { data: TimelineData }) {
  return (
    <ul class="legend" aria-label="Legend, with the whole run's totals">
      {data.legend.map(([kind, total]) => (
        <li key={kind}>
          <Swatch kind={kind} /> {kinds[kind][1]} <span class="muted">{total}</span>
        </li>
      ))}
    </ul>
  );
}

const notesOf = (span: Span) => span.notes.map((note) => note.slice(0, 200)).join(" · ");

export function Caption({ span }: { span: Span }) {
  return (
    <>
      <strong class="title">{span.label}</strong> {[span.time, span.waited].filter(Boolean).join(", ")}{" "}
      <span class="muted">{notesOf(span)}</span>
    </>
  );
}

const seconds = (ms: number) => `${(ms / 1000).toFixed(3)} s`;

/** Lists the spans in the chart's range of time, including those that the chart has no room for. */
export function Table({ data, params }: { data: TimelineData; params: Params }) {
  const isZoomed = Number(params.to) > Number(params.from);
  const [from, until] = isZoomed ? [Number(params.from), Number(params.to)] : [-Infinity, Infinity];
  // A run's processes far outnumber all else.
  const leftOut = data.lanes.some((lane) => lane.name === "Model") ? "Processes" : undefined;
  const rows = useMemo(
    () =>
      data.lanes
        .filter((lane) => (params.lane ? lane.name === params.lane : lane.name !== leftOut))
        .flatMap((lane) => lane.spans.filter((s) => s.end >= from && s.start <= until).map((span) => ({ lane, span })))
        .sort((a, b) => byStart(a.span, b.span)),
    [data, params.lane, leftOut, from, until],
  );
  const [selected, select] = useRemembered("span", -1);
  const picked = rows[selected]?.span;
  const names = [...new Set(data.lanes.map((lane) => lane.name))].map((name): [string, string] => [name, name]);
  const showAgent = data.lanes.filter((lane) => lane.isFirst).length > 1;
  const spent = data.spending.at(-1);
  return (
    <section class="view spans">
      <div class="toolbar">
        <Switcher params={params} />
        <Choice name="lane" params={params} choices={[["", leftOut ? "All but processes" : "Every lane"], ...names]} />
        {isZoomed && (
          <a class="badge filter" href={withParams({ from: undefined, to: undefined })} title="Remove this filter">
            {seconds(from)} to {seconds(until)} ×
          </a>
        )}
        <span class="muted total">
          {count(rows.length, "row")}
          {spent?.tokens ? `. The run used ${number(spent.tokens)} tokens` : ""}
          {spent?.usd ? `, for ${dollars(spent.usd, spent.estimated)}` : ""}
        </span>
      </div>
      <Legend data={data} />
      <VirtualList
        label="Timeline"
        total={rows.length}
        selected={selected}
        onSelect={select}
        onKey={(key) => key === "Enter" && open(picked)}
        row={(index) => {
          const { lane, span } = rows[index] as (typeof rows)[number];
          return (
            <>
              <span class="cell figure muted wide-only">{seconds(span.start)}</span>
              <Swatch kind={span.kind} colour={span.colour} />
              <span class="cell lane muted wide-only">{lane.name}</span>
              {showAgent && <span class="cell lane muted wide-only">{lane.agent}</span>}
              <a class="clip grow target" tabIndex={-1} href={linkOf(span)}>
                {span.label}
              </a>
              <span class="cell figure time">{span.time}</span>
              <span class="cell figure waited muted">{span.waited}</span>
              <span class="clip notes muted wide-only">{notesOf(span)}</span>
            </>
          );
        }}
      />
      <p class="caption">{picked && <Caption span={picked} />}</p>
    </section>
  );
}
