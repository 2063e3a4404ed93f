import type { ComponentChildren } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import type { File, Story } from "../api";
import { Pending } from "../components/common";
import { Tree, type TreeNode, TreeToolbar } from "../components/Tree";
import { useRunApi, type ViewProps } from "../data";
import { count, number } from "../format";
import { replaceParams, to } from "../route";
import { Changes } from "./Changes";

/** Each counter of a file, with its label and the ops that it counts. */
const counters = [
  ["reads", "read", "read,list"],
  ["writes", "written", "write,rename,link,symlink,mkdir,chmod,chown,xattr"],
  ["deletes", "deleted", "delete,rename"],
  ["refused", "refused", ""],
] as const;

/** A file or directory. Each counter is the number of paths, at or below it, for which that counter is not zero. */
interface Node extends TreeNode<Node>, Record<(typeof counters)[number][0], number> {
  name: string;
  file?: File;
}

function buildTree(files: File[], story: Story): Node[] {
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
      for (const [counter] of counters) if (file[counter]) node[counter]++;
      if (node.key === file.path) node.file = file;
      siblings = node.children;
    }
  }
  const rank = (node: Node) => (tops.includes(node.key) ? tops.indexOf(node.key) : tops.length);
  return roots.sort((a, b) => rank(a) - rank(b)).map((root) => ({ ...root, children: root.children.map(mergeChains) }));
}

/** Merges each chain of directories that have a single child into one row. */
function mergeChains(node: Node): Node {
  const [only, second] = node.children;
  if (only && !second && !node.file) return mergeChains({ ...only, name: `${node.name}/${only.name}` });
  return { ...node, children: node.children.map(mergeChains) };
}

/** Shows the run's net changes or, on request or if there are none, every path that it used. */
export function Files({ story, params }: ViewProps) {
  const wantsPaths = params.path || params.show === "all" || story.changes.length === 0;
  const list = params.list ?? (wantsPaths ? "paths" : "changes");
  const link = (name: string, label: string) => (
    <a href={to("files", { list: name })} aria-current={name === list}>
      {label}
    </a>
  );
  const switcher = (
    <span class="switcher">
      {link("changes", "Changes")}
      {link("paths", "All paths")}
    </span>
  );
  const List = list === "changes" ? Changes : Paths;
  return <List story={story} params={params} switcher={switcher} />;
}

function Paths({ story, params, switcher }: ViewProps & { switcher: ComponentChildren }) {
  const { value, error } = useRunApi<File[]>(story, "files");
  const { show, search = "", path } = params;
  const files = useMemo(() => {
    const isShown = (f: File) => show === "all" || (!f.housekeeping && (show !== "changed" || f.writes || f.deletes));
    return value?.filter((f) => isShown(f) && f.path.toLowerCase().includes(search.toLowerCase())) ?? [];
  }, [value, show, search]);
  const roots = useMemo(() => buildTree(files, story), [files, story]);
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
      <TreeToolbar params={params} searches="paths" lead={switcher} choices={[["changed", "Only writes"]]}>
        {number(files.length)} of {count(value.length, "path")}
      </TreeToolbar>
      <Tree
        label="Files"
        roots={roots}
        selected={path}
        startsOpen={startsOpen}
        onSelect={(node) => replaceParams({ path: node.key })}
        row={(node) => {
          const isDirectory = node.children.length > 0;
          const below = `${node.key.replace(/\/$/, "").replace(/[[*?]/g, "[$&]")}/*`;
          const filter = isDirectory ? { target: below } : { exact: node.key };
          return (
            <>
              <span class="path">
                <a
                  class={isDirectory ? "clip directory" : "clip target"}
                  href={to("log", { kind: "file", ...filter })}
                  title={node.key}
                >
                  {node.name}
                </a>
                {node.key === story.workspace && <span class="badge">workspace</span>}
                {node.key === story.home && <span class="badge">home</span>}
              </span>
              {counters.map(([counter, word, op]) => (
                <span key={counter} class={isDirectory ? "cell counter wide-only" : "cell counter"}>
                  {node[counter] > 0 && (
                    <a class={isDirectory ? "muted" : `op ${word}`} href={to("log", { kind: "file", op, ...filter })}>
                      {isDirectory ? `${number(node[counter])} ${word}` : word}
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
