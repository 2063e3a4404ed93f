import type { Access, Event, Story } from "./api";
import type { Params } from "./route";

/** Reports whether path is dir, or is below it. */
export const isWithin = (path: string, dir: string) => path === dir || path.startsWith(`${dir.replace(/\/$/, "")}/`);

const isRead = (e: Event) => e.op === "read" || e.op === "list";

/** For each access, the path to which an event has it, if any. This is the table in query/index/files.go. */
const accessedPath: Record<Access, (e: Event) => string | false | undefined> = {
  read: (e) => !e.error && isRead(e) && e.target,
  write: (e) => !e.error && !isRead(e) && e.op !== "delete" && (e.dest ?? e.target),
  delete: (e) => !e.error && (e.op === "delete" || e.op === "rename") && e.target,
  refused: (e) => e.error && !["ENOENT", "ENOTDIR", "ENXIO", "EEXIST"].includes(e.error) && e.target,
};

/** Implements the log's filters path, access and except for an exported file, as index.FileFilter does for the server. */
export function fileCondition({ path, access, except = "" }: Params, story: Story): (e: Event) => boolean {
  if (access && !Object.hasOwn(accessedPath, access))
    throw new Error(`unknown access "${access}": use read, write, delete or refused`);
  const excluded = (["workspace", "home"] as const).filter((name) => except.split(",").includes(name));
  const counts = (p: string | false | undefined) =>
    p && (!path || isWithin(p, path)) && !excluded.some((name) => story[name] && isWithin(p, story[name]));
  return (e) =>
    e.kind === "file" &&
    (access ? e.op !== "lock" && !!counts(accessedPath[access as Access](e)) : [e.target, e.dest].some(counts));
}
