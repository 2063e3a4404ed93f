import { useCallback, useContext, useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { LogPage, Row, Story } from "../api";
import { CallPicker } from "../components/CallPicker";
import { Choice, Field, Pending, Why } from "../components/common";
import { oneLine, VirtualList } from "../components/VirtualList";
import { SourceContext, useRunApi, type ViewProps } from "../data";
import { count, millis, short } from "../format";
import { type Params, replaceParams, withParams } from "../route";

const kinds = ["process", "file", "net", "system", "http", "model", "mcp", "note", "gap", "run"];
/** The value of the filter cause that leaves out housekeeping. */
export const notHousekeeping = "call,unexplained,unknown";
const causes: [string, string][] = [
  ["", "Any cause"],
  [notHousekeeping, "not housekeeping"],
  ["call", "call"],
  ["harness", "housekeeping"],
  ["unexplained", "unexplained"],
  ["unknown", "unknown"],
];
/** The filters that only links set. They have no input of their own. */
const linked = ["proc", "exact", "peer", "path", "access", "except"];
const filters = ["contains", "target", "call", "kind", "op", "cause", "since", "until", ...linked];

export function Log({ story, params }: ViewProps) {
  const filter = Object.fromEntries(Object.entries(params).filter(([name]) => filters.includes(name)));
  const { value, error } = useRunApi<LogPage>(story, "events", { ...filter, limit: "0" });
  return (
    <section class="view">
      <div class="toolbar">
        <Field name="contains" label="Contains" params={params} wide />
        <Field name="target" label="Target, such as *.go" params={params} wide />
        <CallPicker story={story} chosen={params.call} onChoose={(call) => replaceParams({ call })} />
        <Choice
          name="kind"
          params={params}
          choices={[["", "Any kind"], ...kinds.map((k): [string, string] => [k, k])]}
        />
        <Field name="op" label="Op" params={params} />
        <Choice name="cause" params={params} choices={causes} />
        <Field name="since" label="Since" params={params} />
        <Field name="until" label="Until" params={params} />
        {linked.map(
          (name) =>
            params[name] && (
              <a key={name} class="badge filter" href={withParams({ [name]: undefined })} title="Remove this filter">
                <span class="clip">
                  {name} {short(story, params[name])}
                </span>
                ×
              </a>
            ),
        )}
        <span class="muted total">{value && count(value.total, "event")}</span>
      </div>
      {!value || error ? (
        <Pending error={error} />
      ) : value.total === 0 ? (
        <p class="empty">No events match.</p>
      ) : (
        <Rows key={JSON.stringify(filter)} story={story} filter={filter} total={value.total} seq={params.event} />
      )}
    </section>
  );
}

const pageSize = 200;
const pagesKept = 50;

/** Loads the pages around the visible rows, one at a time, so that dragging the scroll bar skips those it passes. */
function usePages(story: Story, filter: Params, total: number) {
  const source = useContext(SourceContext);
  const pages = useRef(new Map<number, Row[]>()).current;
  const [[first, last], setRange] = useState<[number, number]>([0, 0]);
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  useEffect(() => {
    const isMissing = (page: number) => (pages.get(page)?.length ?? 0) < Math.min(total - page * pageSize, pageSize);
    const near = [first, last, last + pageSize, Math.max(first - pageSize, 0)];
    const page = near.map((row) => Math.floor(row / pageSize)).find(isMissing);
    if (page === undefined || state.busy || state.error) return;
    setState({ busy: true });
    source.get(`runs/${story.id}/events`, { ...filter, offset: String(page * pageSize), limit: String(pageSize) }).then(
      (answer) => {
        if (pages.size >= pagesKept) pages.delete(pages.keys().next().value as number);
        pages.set(page, (answer as LogPage).rows);
        setState({});
      },
      (error: Error) => setState({ error: error.message }),
    );
  });
  return {
    error: state.error,
    rowAt: (index: number) => pages.get(Math.floor(index / pageSize))?.[index % pageSize],
    onRange: useCallback((first: number, last: number) => setRange([first, last]), []),
  };
}

function Rows({ story, filter, total, seq }: { story: Story; filter: Params; total: number; seq?: string }) {
  const { rowAt, onRange, error } = usePages(story, filter, total);
  const found = useRunApi<LogPage>(story, "events", { ...filter, from: seq ?? "0", limit: "1" }).value;
  const [cursor, setCursor] = useState<{ index: number; opened: boolean }>();
  const linkedIndex = seq && String(found?.rows[0]?.event.seq) === seq ? found?.offset : undefined;
  // The cursor follows the event in the URL, unless the cursor itself put it there: that arrives late.
  const seqFromCursor = useRef<string>(undefined);
  useEffect(() => {
    if (linkedIndex !== undefined && seq !== seqFromCursor.current) setCursor({ index: linkedIndex, opened: true });
  }, [linkedIndex]);
  // A key can move the cursor to a row that has yet to be loaded.
  const toOpen = cursor && !cursor.opened ? rowAt(cursor.index)?.event.seq : undefined;
  useEffect(() => {
    if (toOpen === undefined) return;
    seqFromCursor.current = String(toOpen);
    setCursor((now) => (now && now === cursor ? { ...now, opened: true } : now));
    replaceParams({ event: toOpen });
  }, [toOpen, cursor]);
  if (error) return <Pending error={error} />;
  return (
    <VirtualList
      label="Events"
      total={total}
      selected={cursor?.index}
      sticky={story.state === "live"}
      onRange={onRange}
      onSelect={(index) => setCursor({ index, opened: false })}
      row={(index) => {
        const row = rowAt(index);
        return row && <Cells story={story} row={row} />;
      }}
    />
  );
}

function Cells({ story, row }: { story: Story; row: Row }) {
  return useMemo(() => cells(story, row), [story, row]);
}

function cells(story: Story, { event, object, remarks }: Row) {
  const finding = story.findings.find((f) => f.events.includes(event.seq));
  return (
    <>
      <span class="cell figure muted wide-only">{event.seq}</span>
      <span class="cell figure muted wide-only">
        {((millis(event.time) - millis(story.start)) / 1000).toFixed(3)} s
      </span>
      <span class="cell verb">
        <span class={`op ${event.kind} ${event.op}`}>{event.op}</span>
      </span>
      <code class="clip grow">
        {oneLine(short(story, object ?? event.target ?? ""))}
        {event.dest && ` → ${short(story, event.dest)}`}{" "}
        <span class={event.error ? "warn" : "muted"}>{remarks?.join(", ")}</span>
      </code>
      {finding && <span class={`badge ${finding.severity}`}>{finding.id}</span>}
      <span class="cell cause wide-only">
        <Why story={story} cause={event.cause} call={event.call} />
      </span>
    </>
  );
}
