import type { ComponentChildren } from "preact";
import { useContext, useMemo } from "preact/hooks";
import type { Change, Story } from "../api";
import { Disclosure, Field, Why } from "../components/common";
import { ChangedPath, Diff, UndoCommand, UndoneNotice, useHasContents } from "../components/Diff";
import { SourceContext, type ViewProps } from "../data";
import { bytes, count, date } from "../format";
import { useRemembered } from "../history";

/** How many rows are drawn at first, and added at a time. */
const batch = 100;
/** How many rows show their diffs without a click. */
const openAtFirst = 8;

/** A change, or a directory that stands for the changes in it. */
interface Entry extends Change {
  inside?: Change[];
}

/** Groups changes into the entries that the server gave them, in its order. */
function entriesOf(changes: Change[]): Entry[] {
  const groups = new Map<number, Change[]>();
  for (const c of changes) {
    if (!c.entry) continue;
    if (!groups.has(c.entry)) groups.set(c.entry, []);
    groups.get(c.entry)?.push(c);
  }
  return [...groups]
    .sort(([a], [b]) => a - b)
    .flatMap(([, group]) => (group[0]?.folded ? [fold(group[0].folded, group)] : group));
}

function fold(path: string, group: Change[]): Entry {
  const refused = group.find((c) => !c.undoable);
  return {
    ...(group.find((c) => c.path === path) ?? { path, change: "modified", from: "", directory: true }),
    inside: group.filter((c) => !c.directory),
    calls: [...new Set(group.flatMap((c) => c.calls))],
    lost: group.find((c) => c.lost)?.lost,
    shared: group.some((c) => c.shared),
    undoable: !refused,
    undone: group.every((c) => c.undone),
    reason: refused?.reason,
  };
}

export const countFiles = (changes: Change[]) => changes.filter((c) => !c.directory).length;

export function Changes({ story, params, switcher }: ViewProps & { switcher: ComponentChildren }) {
  const search = params.search?.toLowerCase() ?? "";
  const changes = useMemo(
    () => story.changes.filter((c) => `${c.from}\n${c.path}`.toLowerCase().includes(search)),
    [story, search],
  );
  const entries = useMemo(() => entriesOf(changes), [changes]);
  return (
    <section class="view">
      <div class="toolbar">
        {switcher}
        <Field name="search" label="Search paths" params={params} wide />
        <span class="muted">{count(countFiles(changes), "file")}</span>
      </div>
      <div class="scroll">
        <div class="page">
          <UndoneNotice story={story} />
          {story.changes.length > 0 && (!story.undo.undone || story.undo.partly) && <UndoNotice story={story} />}
          {entries.length === 0 ? (
            <p class="empty">{search ? "No changed path matches." : "The run changed no files."}</p>
          ) : (
            <div class="card changes">
              <Rows story={story} parent="" entries={entries} open={openAtFirst} />
            </div>
          )}
          {!!story.changes_omitted && (
            <p class="notice">
              This list leaves out {count(story.changes_omitted, "change")}. <code>tattle diff --list</code> has all.
            </p>
          )}
        </div>
      </div>
    </section>
  );
}

function UndoNotice({ story }: { story: Story }) {
  const { exportedRun } = useContext(SourceContext);
  const { undo } = story;
  if (useHasContents(story) && undo.until) {
    return (
      <p class="notice chips">
        {story.state === "live"
          ? "The run can be undone once it has ended."
          : `To undo the ${undo.undone ? "rest" : "run"}:`}
        <UndoCommand story={story} />
        <span class="muted">
          {bytes(undo.bytes)} kept until {date(undo.until)}
        </span>
      </p>
    );
  }
  return (
    <p class="notice muted">
      {exportedRun
        ? "An exported page holds no contents of files, so it has no diffs."
        : `These changes cannot be undone: ${undo.gone ?? undo.reason ?? "the run was recorded without contents"}.`}
    </p>
  );
}

function Rows({ story, parent, entries, open }: { story: Story; parent: string; entries: Entry[]; open: number }) {
  const [shown, setShown] = useRemembered(`rows ${parent}`, batch);
  return (
    <>
      {entries.slice(0, shown).map((entry, i) => (
        <Row key={entry.change + entry.path} story={story} entry={entry} startsOpen={i < open} />
      ))}
      {shown < entries.length && (
        <button type="button" onClick={() => setShown(shown + batch)}>
          Show more of the {count(entries.length - shown, "other change")}
        </button>
      )}
    </>
  );
}

function Row({ story, entry, startsOpen }: { story: Story; entry: Entry; startsOpen: boolean }) {
  const { exportedRun } = useContext(SourceContext);
  const hasContents = useHasContents(story);
  const selection = { path: entry.path };
  const summary = (
    <>
      <span class={`op ${entry.change}`}>{entry.change}</span>
      <span class="chips">
        <ChangedPath story={story} {...entry} />
        {!!entry.inside?.length && <span class="muted">{count(entry.inside.length, "file")}</span>}
        {entry.undone && <span class="badge">undone</span>}
        {entry.lost && !entry.undone && (
          <span class="badge critical" title="Git does not hold what was there before the run">
            lost work
          </span>
        )}
        {entry.shared && (
          <span class="badge medium" title="Two calls or processes wrote it at the same time">
            shared
          </span>
        )}
        {hasContents && !entry.undoable && (
          <span class="badge medium" title={entry.reason}>
            not undoable
          </span>
        )}
        <span class="calls chips">
          {entry.calls.slice(0, 3).map((call) => (
            <Why key={call} story={story} call={call} />
          ))}
          {entry.calls.length > 3 && <span class="muted">and {count(entry.calls.length - 3, "more call")}</span>}
        </span>
      </span>
    </>
  );
  return (
    <Disclosure
      name={`${entry.change} ${entry.path}`}
      class="change"
      summary={summary}
      startsOpen={startsOpen && hasContents && !entry.directory}
    >
      <div>
        {entry.inside && <Rows story={story} parent={entry.path} entries={entry.inside} open={0} />}
        {!entry.directory && !exportedRun && (
          <Diff story={story} selection={selection} version={JSON.stringify([entry, story.state])} />
        )}
        {!entry.undoable && <p class="muted">Not undoable: {entry.reason}.</p>}
        {entry.undoable && !entry.undone && <UndoCommand story={story} selection={selection} />}
      </div>
    </Disclosure>
  );
}
