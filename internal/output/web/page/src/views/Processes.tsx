import { useMemo } from "preact/hooks";
import type { Process } from "../api";
import { Pending, Why } from "../components/common";
import { Tree, type TreeNode, TreeToolbar } from "../components/Tree";
import { oneLine } from "../components/VirtualList";
import { useRunApi, type ViewProps } from "../data";
import { count, elapsed, ending, number } from "../format";
import { replaceParams } from "../route";

interface Node extends TreeNode<Node> {
  process: Process;
}

/** Returns the tree of the processes that pass keep, with their ancestors. A parent must precede its children. */
function buildTree(processes: Process[], keep: (p: Process) => boolean): Node[] {
  const kept = new Set<number | undefined>();
  for (const p of processes.toReversed()) if (kept.has(p.proc) || keep(p)) kept.add(p.proc).add(p.parent);
  const roots: Node[] = [];
  const nodes = new Map<number | undefined, Node>();
  for (const process of processes.filter((p) => kept.has(p.proc))) {
    const node = { key: String(process.proc), process, children: [] };
    (nodes.get(process.parent)?.children ?? roots).push(node);
    nodes.set(process.proc, node);
  }
  return roots;
}

/** Shows the programs that a process ran, one after the other. The one that says most about it stands out. */
function Command({ process: p }: { process: Process }) {
  const { name, args } = p.shell ?? p;
  const before = p.before?.slice(0, p.shell && p.before.indexOf(name)) ?? [];
  const after = p.shell && [...(p.before?.slice(before.length + 1) ?? []), `${p.name} ${oneLine(p.args)}`];
  return (
    <code class="clip grow">
      {before.length > 0 && <span class="muted wide-only">{before.join(" → ")} → </span>}
      {p.forked ? <span class="muted">{name}, forked</span> : <strong>{name}</strong>} {oneLine(args)}
      {after && <span class="muted"> → {after.join(" → ")}</span>}
    </code>
  );
}

const always = () => true;

export function Processes({ story, params }: ViewProps) {
  const { value, error } = useRunApi<Process[]>(story, "processes");
  const { show, search = "", proc } = params;
  const listed = useMemo(() => {
    const isShown = (p: Process) => show === "all" || p.cause !== "harness" || !p.parent;
    const textOf = (p: Process) => [...(p.before ?? []), p.shell?.args, p.name, p.args].join(" ").toLowerCase();
    return new Set(value?.filter((p) => isShown(p) && textOf(p).includes(search.toLowerCase())));
  }, [value, show, search]);
  const roots = useMemo(
    () => buildTree(value ?? [], (p) => String(p.proc) === proc || listed.has(p)),
    [value, listed, proc],
  );
  if (!value) return <Pending error={error} />;
  const housekeeping = value.filter((p) => p.cause === "harness" && p.parent).length;
  return (
    <section class="view">
      <TreeToolbar params={params} searches="commands">
        {search && `${count(listed.size, "match", "matches")} in `}
        {count(value.length, "process", "processes")}, {number(housekeeping)} of them housekeeping
      </TreeToolbar>
      <Tree
        label="Processes"
        roots={roots}
        selected={proc}
        startsOpen={always}
        onSelect={({ process }) => replaceParams({ proc: process.proc, event: (process.shell ?? process).seq })}
        row={({ process: p }) => (
          <>
            <Command process={p} />
            {p.exit ? <span class="badge medium">{ending(p.exit, p.signal)}</span> : null}
            <span class="cell cause wide-only">
              <Why story={story} cause={p.cause} call={p.call} />
            </span>
            <span class="cell figure muted wide-only">pid {p.pid}</span>
            <span class="cell figure muted">{elapsed(p) || (story.state === "live" ? "running" : "no exit")}</span>
          </>
        )}
      />
      <p class="footnote muted">
        Select a process for its full arguments. In <code>-c …</code>, the dots stand for the agent's shell preamble.
      </p>
    </section>
  );
}
