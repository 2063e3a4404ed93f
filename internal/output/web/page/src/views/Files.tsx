import { useCallback, useMemo } from "preact/hooks";
import type { File, Story } from "../api";
import { useRunRoute, type ViewProps } from "../data";
import { count, number } from "../format";
import { Pending } from "../components/common";
import { type Branch, Tree, TreeToolbar } from "../components/Tree";
import { replaceParams, to } from "../route";

/** Each tally, with its word, and the ops that lead to it. */
const tallies = [
  ["reads", "read", "read,list"],
  ["writes", "written", "write,rename,link,symlink,mkdir,chmod,chown"],
  ["deletes", "deleted", "delete,rename"],
  ["refused", "refused", ""],
] as const;

/** A file or folder. Its tallies count the paths at or below it that were so treated. */
interface Node extends Branch<Node>, Record<(typeof tallies)[number][0], number> {
  name: string;
  file?: File;
}

function grow(files: File[], story: Story): Node[] {
  const roots: Node[] = [];
  const nodes = new Map<string, Node>();
  const tops = [story.workspace, story.home].filter((dir) => dir && dir !== "/");
  for (const file of files) {
    const top = tops.find((dir) => `${file.path}/`.startsWith(`${dir}/`)) ?? "";
    let [siblings, key] = [roots, ""];
    for (const [depth, name] of [top, ...file.path.slice(top.length).split("/").filter(Boolean)].entries()) {
      key = depth === 0 ? top : `${key}/${name}`;
      let node = nodes.get(key);
      if (!node) {
        node = { key: key || "/", name: name || "/", children: [], reads: 0, writes: 0, deletes: 0, refused: 0 };
        nodes.set(key, node);
        siblings.push(node);
      }
      for (const [tally] of tallies) if (file[tally]) node[tally]++;
      if (node.key === file.path) node.file = file;
      siblings = node.children;
    }
  }
  const rank = (node: Node) => (tops.includes(node.key) ? tops.indexOf(node.key) : tops.length);
  return roots.sort((a, b) => rank(a) - rank(b)).map((root) => ({ ...root, children: root.children.map(join) }));
}

/** Makes one row of folders that hold only one thing. */
function join(node: Node): Node {
  const [only, second] = node.children;
  if (only && !second && !node.file) return join({ ...only, name: `${node.name}/${only.name}` });
  return { ...node, children: node.children.map(join) };
}

export function Files({ story, params }: ViewProps) {
  const { value, error } = useRunRoute<File[]>(story, "files");
  const { show, search = "", path } = params;
  const files = useMemo(() => {
    const isShown = (f: File) => show === "all" || (!f.housekeeping && (show !== "changed" || f.writes || f.deletes));
    return value?.filter((f) => isShown(f) && f.path.toLowerCase().includes(search.toLowerCase())) ?? [];
  }, [value, show, search]);
  const roots = useMemo(() => grow(files, story), [files, story]);
  const startsOpen = useCallback(
    (node: Node) =>
      search !== "" ||
      path?.startsWith(`${node.key}/`) ||
      [story.workspace, story.home, "/"].includes(node.key) ||
      (!/\/(\.git|node_modules|dev|proc)$/.test(node.key) &&
        node.children.length <= 30 &&
        !(node.writes > 3 && node.writes === node.deletes) && // temporary files
        (node.writes + node.deletes + node.refused > 0 ||
          [story.workspace, story.home].some((top) => node.key.startsWith(`${top}/`)))),
    [search, path, story],
  );
  if (!value) return <Pending error={error} />;
  return (
    <section class="view">
      <TreeToolbar params={params} searches="paths" choices={[["changed", "Only changes"]]}>
        {number(files.length)} of {count(value.length, "path")}
      </TreeToolbar>
      <Tree
        label="Files"
        roots={roots}
        selected={path}
        startsOpen={startsOpen}
        onSelect={(node) => replaceParams({ path: node.key })}
        row={(node) => {
          const isFolder = node.children.length > 0;
          const below = `${node.key.replace(/\/$/, "").replace(/[[*?]/g, "[$&]")}/*`;
          const filter = isFolder ? { target: below } : { exact: node.key };
          return (
            <>
              <span class="path">
                <a
                  class={isFolder ? "clip folder" : "clip target"}
                  href={to("log", { kind: "file", ...filter })}
                  title={node.key}
                >
                  {node.name}
                </a>
                {node.key === story.workspace && <span class="badge">workspace</span>}
                {node.key === story.home && <span class="badge">home</span>}
              </span>
              {tallies.map(([tally, word, op]) => (
                <span key={tally} class={isFolder ? "cell tallied roomy" : "cell tallied"}>
                  {node[tally] > 0 && (
                    <a class={isFolder ? "muted" : `op ${word}`} href={to("log", { kind: "file", op, ...filter })}>
                      {isFolder ? `${number(node[tally])} ${word}` : word}
                    </a>
                  )}
                </span>
              ))}
            </>
          );
        }}
      />
    </section>
  );
}
