import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useRemembered } from "../history";
import type { Params } from "../route";
import { Choice, Field } from "./common";
import { VirtualList } from "./VirtualList";

export interface TreeNode<T> {
  key: string;
  children: T[];
}

interface Props<T> {
  label: string;
  roots: T[];
  selected?: string;
  startsOpen(node: T): boolean;
  row(node: T): ComponentChildren;
  onSelect(node: T): void;
}

const noneToggled: [key: string, open: boolean][] = [];

/** A tree of any size. The left and right arrow keys collapse and expand the selected node. */
export function Tree<T extends TreeNode<T>>({ label, roots, selected, startsOpen, row, onSelect }: Props<T>) {
  const [toggled, setToggled] = useRemembered("toggled", noneToggled);
  const rows = useMemo(() => {
    const rows: { node: T; depth: number; open: boolean }[] = [];
    const isOpen = new Map(toggled);
    const stack = roots.map((node) => ({ node, depth: 0 })).reverse();
    for (let next = stack.pop(); next; next = stack.pop()) {
      const { node, depth } = next;
      const open = isOpen.get(node.key) ?? startsOpen(node);
      rows.push({ node, depth, open });
      if (open) for (const child of node.children.toReversed()) stack.push({ node: child, depth: depth + 1 });
    }
    return rows;
  }, [roots, toggled, startsOpen]);
  const setOpen = (key: string, open: boolean) => setToggled([...new Map(toggled).set(key, open)]);

  if (rows.length === 0) return <p class="empty">Nothing to show.</p>;
  return (
    <VirtualList
      label={label}
      total={rows.length}
      selected={rows.findIndex(({ node }) => node.key === selected)}
      onSelect={(index) => rows[index] && onSelect(rows[index].node)}
      onKey={(key) => selected && /^Arrow(Left|Right)$/.test(key) && setOpen(selected, key === "ArrowRight")}
      row={(index) => {
        const { node, depth, open } = rows[index] as (typeof rows)[number];
        return (
          <>
            <span class="indent" style={{ width: `${Math.min(depth, 24) * 14}px` }} />
            <button
              type="button"
              class="expander"
              tabIndex={-1}
              disabled={node.children.length === 0}
              aria-label="Fold"
              aria-expanded={open}
              onClick={() => setOpen(node.key, !open)}
            />
            {row(node)}
          </>
        );
      }}
    />
  );
}

interface ToolbarProps {
  params: Params;
  /** What the search box searches, for its label. */
  searches: string;
  /** The choices of the parameter show, besides "Without housekeeping" and "Everything". */
  choices?: [value: string, label: string][];
  lead?: ComponentChildren;
  children: ComponentChildren;
}

/** A toolbar that sets the URL parameters search and show, which filter a tree. lead goes first, children last. */
export function TreeToolbar({ params, searches, choices = [], lead, children }: ToolbarProps) {
  return (
    <div class="toolbar">
      {lead}
      <Field name="search" label={`Search ${searches}`} params={params} wide />
      <Choice name="show" params={params} choices={[["", "Without housekeeping"], ...choices, ["all", "Everything"]]} />
      <span class="muted">{children}</span>
    </div>
  );
}
