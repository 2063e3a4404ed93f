import { useContext, useEffect, useRef } from "preact/hooks";
import type { Call, Change, DiffPage, FileDiff, Story } from "../api";
import { SourceContext, useApi } from "../data";
import { count, date, shellLine, short } from "../format";
import { useRemembered } from "../history";
import { type Params, to } from "../route";
import { Disclosure } from "./common";

/** Reports whether the server can have the contents of the run's files. An exported page never has. */
export function useHasContents(story: Story): boolean {
  return !useContext(SourceContext).exportedRun && story.undo.state === "on" && !story.undo.gone;
}

/** Returns the command line of tattle's that takes a run and the flags of selection. */
const commandFor = (name: string, story: Story, selection: Params) =>
  shellLine(["tattle", name, story.id, ...Object.entries(selection).flatMap(([flag, value]) => [`--${flag}`, value])]);

/** Shows the command that undoes the selected changes. One click selects it. */
export function UndoCommand({ story, selection = {} }: { story: Story; selection?: Params }) {
  const line = commandFor("undo", story, selection);
  return useHasContents(story) && story.state !== "live" && !story.snapshot && line ? (
    <code class="command">{line}</code>
  ) : null;
}

/** Even a whole undo leaves git's objects, and a new directory that has gained files. */
const isUndoCounted = (c: Change) => !c.directory && !c.path.includes("/.git/");

/** Says that the run was undone, when, and how to take that back. */
export function UndoneNotice({ story }: { story: Story }) {
  const { undone, partly } = story.undo;
  const hasContents = useHasContents(story);
  if (!undone) return null;
  return (
    <p class="notice chips undone">
      <strong>
        Undone{partly && " in part"} on {date(undone)}.
      </strong>
      {hasContents && "To take that back:"}
      {hasContents && <code class="command">{commandFor("redo", story, {})}</code>}
    </p>
  );
}

export function CallDiff({ story, call }: { story: Story; call: Call }) {
  const selection = { call: call.id };
  const files = story.undo.undone ? story.changes.filter((c) => c.calls.includes(call.id) && isUndoCounted(c)) : [];
  const undone = files.length > 0 && files.every((c) => c.undone);
  return (
    <Disclosure name={`diff ${call.id}`} class="call-diff" summary="Diff" startsOpen>
      <Diff
        story={story}
        selection={selection}
        version={JSON.stringify([call.effects.changed, call.end, story.state])}
        titles
      />
      {undone ? <p class="muted">Undone.</p> : <UndoCommand story={story} selection={selection} />}
    </Disclosure>
  );
}

interface Props {
  story: Story;
  selection: Params;
  /** The diff is loaded again when this changes. */
  version: unknown;
  /** Whether each file is named. */
  titles?: boolean;
}

/** Shows the diff of the selected changes. It is loaded when it comes into view. */
export function Diff(props: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [seen, setSeen] = useRemembered(`seen ${JSON.stringify(props.selection)}`, false);
  useEffect(() => {
    if (seen || !box.current) return;
    const observer = new IntersectionObserver((entries) => entries.some((e) => e.isIntersecting) && setSeen(true));
    observer.observe(box.current);
    return () => observer.disconnect();
  }, [seen]);
  return (
    <div class="diff" ref={box}>
      {seen && <LoadedDiff {...props} />}
    </div>
  );
}

function LoadedDiff({ story, selection, version, titles }: Props) {
  const { value, error } = useApi<DiffPage>(`runs/${story.id}/diff`, selection, version);
  if (error) return <p class="muted">No diff: {error}.</p>;
  if (!value) return <p class="muted loading">Loading…</p>;
  const command = commandFor("diff", story, selection) || "tattle diff";
  return (
    <>
      {value.files.length === 0 && <p class="muted">No lines changed.</p>}
      {value.files.map((file, i) => (
        <FileLines key={i} story={story} file={file} title={titles || file.path !== selection.path} />
      ))}
      {(value.more || value.files.some((file) => file.omitted)) && (
        <p class="muted">
          {value.more ? "More files" : "More lines"} are in <code>{command}</code>
        </p>
      )}
    </>
  );
}

function FileLines({ story, file, title }: { story: Story; file: FileDiff; title: boolean }) {
  return (
    <div class="file-diff">
      {(title || file.notes || file.lines.length === 0) && (
        <p class="chips">
          {title && <span class={`op ${file.change}`}>{file.change}</span>}
          {title && <ChangedPath story={story} path={file.path} from={file.from} directory={file.folded} />}
          <span class="muted">{file.notes?.join("; ") ?? (title || "No lines changed.")}</span>
          {file.folded && <a href={to("files", { list: "changes", search: file.path })}>Show in Files</a>}
        </p>
      )}
      {file.lines.length > 0 && (
        <pre>
          {file.lines.map(({ kind, text }, i) => (
            <span key={i} class={kind}>
              {text}
            </span>
          ))}
          {file.omitted && <span class="hunk">and {count(file.omitted, "more line")}</span>}
        </pre>
      )}
    </div>
  );
}

export function ChangedPath(props: { story: Story; path: string; from?: string; directory?: boolean }) {
  const name = (path: string) => short(props.story, path) + (props.directory ? "/" : "");
  return (
    <span class="target">
      {props.from && `${name(props.from)} → `}
      {name(props.path)}
    </span>
  );
}
