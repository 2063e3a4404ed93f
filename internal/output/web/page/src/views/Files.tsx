import type { ComponentChildren } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import type { Access, File, Story } from "../api";
import { Pending } from "../components/common";
import { Tree, type TreeNode, TreeToolbar } from "../components/Tree";
import { useRunApi, type ViewProps } from "../data";
import { isWithin } from "../fileFilter";
import { count, number } from "../format";
import { replaceParams, to } from "../route";
import { Changes } from "./Changes";
import { notHousekeeping } from "./Log";

/** Each access, with the words for one event and for several. */
const columns: [Access, string, string][] = [
  ["read", "read", "reads"],
  ["write", "write", "writes"],
  ["delete", "delete", "deletes"],
  ["refused", "refused", "refused"],
];

/** A file or directory, whose key is its path. Its figures count the events on it and on all that is below it. */
interface Node extends TreeNode<Node> {
  name: string;
  figures: Partial<Record<Access, { events: number; repeats: number }>>;
  /** The directories below it that have a tree of their own, and so are not in its figures. */
  except: string[];
  isDirectory?: boolean;
  file?: File;
}

/** Returns a tree for the workspace, one for the rest of the home directory, and one for all other paths. */
function buildTrees(files: File[], story: Story): Node[] {
  const tops = (["workspace", "home"] as const).flatMap((name) => {
    const dir = story[name];
    return dir && dir !== "/" ? [{ name, dir }] : [];
  });
  const roots: Node[] = [];
  const nodes = new Map<string, Node>();
  for (const file of files) {
    const { path } = file;
    const top = tops.find(({ dir }) => isWithin(path, dir));
    const root = top?.dir ?? (path.startsWith("/") ? "/" : path.replace(/\/.*/s, ""));
    const keys = [root];
    for (let end = root.length + 1; end <= path.length; end++)
      if (end === path.length || path[end] === "/") keys.push(path.slice(0, end));
    let parent: Node | undefined;
    for (const key of keys) {
      let node = nodes.get(key);
      if (!node) {
        const except = tops.slice(0, top && tops.indexOf(top)).filter(({ dir }) => isWithin(dir, key));
        const name = parent ? key.slice(key.lastIndexOf("/") + 1) : key;
        node = { key, name, children: [], figures: {}, except: except.map((other) => other.name) };
        nodes.set(key, node);
        (parent?.children ?? roots).push(node);
      }
      for (const { access, events, repeats = 0 } of file.counts) {
        const sum = node.figures[access];
        node.figures[access] = { events: events + (sum?.events ?? 0), repeats: repeats + (sum?.repeats ?? 0) };
      }
      if (key === path) node.file = file;
      else node.isDirectory = true;
      parent = node;
    }
  }
  const order = [...tops.map(({ dir }) => dir), "/"];
  const rank = ({ key }: Node) => (order.includes(key) ? order.indexOf(key) : order.length);
  return roots.sort((a, b) => rank(a) - rank(b));
}

/** Keeps the listed files with their directories, and merges each chain of single directories into one row. */
function prune(nodes: Node[], listed: Set<File | undefined>, areRoots = false): Node[] {
  return nodes.flatMap((node) => {
    const children = prune(node.children, listed);
    const [only, second] = children;
    if (listed.has(node.file) || second || (only && areRoots)) return [{ ...node, children }];
    return only ? [{ ...only, name: `${node.name}/${only.name}` }] : [];
  });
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
  const withHousekeeping = show === "all";
  const files = useMemo(() => {
    if (withHousekeeping) return value ?? [];
    return (value ?? []).flatMap((f) =>
      f.housekeeping ? [] : { ...f, counts: f.counts.filter((c) => !c.housekeeping) },
    );
  }, [value, withHousekeeping]);
  const trees = useMemo(() => buildTrees(files, story), [files, story]);
  const listed = useMemo(() => {
    const isChanged = (f: File) => f.counts.some((c) => c.access === "write" || c.access === "delete");
    const matches = (f: File) => f.path.toLowerCase().includes(search.toLowerCase());
    return new Set(files.filter((f) => (show !== "changed" || isChanged(f)) && matches(f)));
  }, [files, show, search]);
  const roots = useMemo(() => prune(trees, listed, true), [trees, listed]);
  const startsOpen = useCallback(
    ({ key, children, figures }: Node) =>
      search !== "" ||
      path?.startsWith(`${key}/`) ||
      [story.workspace, story.home, "/"].includes(key) ||
      (!/\/(\.git|node_modules|dev|proc)$/.test(key) &&
        children.length <= 30 &&
        !(children.length > 3 && children.every((child) => child.figures.write && child.figures.delete)) && // temporary files
        (Boolean(figures.write ?? figures.delete ?? figures.refused) ||
          [story.workspace, story.home].some((top) => key.startsWith(`${top}/`)))),
    [search, path, story],
  );
  if (!value) return <Pending error={error} />;
  return (
    <section class="view">
      <TreeToolbar params={params} searches="paths" lead={switcher} choices={[["changed", "Only writes"]]}>
        {number(listed.size)} of {count(value.length, "path")}
      </TreeToolbar>
      <Tree
        label="Files"
        roots={roots}
        selected={path}
        startsOpen={startsOpen}
        onSelect={(node) => replaceParams({ path: node.key })}
        row={(node) => <Cells story={story} node={node} cause={withHousekeeping ? undefined : notHousekeeping} />}
      />
      <p class="footnote muted">
        A figure counts the events on a path and on all that is below it. A rename deletes one path and writes another.
      </p>
    </section>
  );
}

function Cells({ story, node, cause }: { story: Story; node: Node; cause?: string }) {
  const events = (access?: Access) => to("log", { path: node.key, access, except: node.except.join(), cause });
  return (
    <>
      <span class="path">
        <a class={node.isDirectory ? "clip directory" : "clip target"} href={events()} title={node.key}>
          {node.name}
        </a>
        {node.key === story.workspace && <span class="badge">workspace</span>}
        {node.key === story.home && <span class="badge">home</span>}
      </span>
      {columns.map(([access, one, several]) => {
        const figure = node.figures[access];
        return (
          <span key={access} class="cell counter">
            {figure && (
              <a
                class={node.isDirectory ? "muted" : `op ${access}`}
                href={events(access)}
                title={figure.repeats ? `${number(figure.events + figure.repeats)} times, with repeats` : undefined}
              >
                {count(figure.events, one, several)}
              </a>
            )}
          </span>
        );
      })}
    </>
  );
}
