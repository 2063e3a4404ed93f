import type { Story, Usage } from "./api";

/** Parses an RFC 3339 time into milliseconds since 1970, with the fraction that Date would drop. */
export function millis(time: string): number {
  return Date.parse(`${time.slice(0, 19)}Z`) + Number(`0${time.slice(19, -1)}`) * 1000;
}

const grouped = new Intl.NumberFormat("en");
export const number = (n: number) => grouped.format(n);
export const count = (n: number, noun: string, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;

export function duration(ms: number): string {
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const elapsed = (span: { start: string; end?: string }) =>
  span.end ? duration(millis(span.end) - millis(span.start)) : "";

export const date = (time: string) =>
  new Date(millis(time)).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function bytes(n: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 3);
  return `${(n / 1000 ** power).toFixed(power && 1)} ${["B", "kB", "MB", "GB"][power]}`;
}

/** Formats a cost. A tilde marks an estimate. */
export const dollars = (usd: number, estimated?: boolean) =>
  `${estimated ? "~" : ""}$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
export const cost = (usage: Pick<Usage, "cost_usd" | "cost_estimated">) =>
  usage.cost_usd === undefined ? "" : dollars(usage.cost_usd, usage.cost_estimated);

/** Formats token counts. Those read from the cache and written to it are part of the input. */
export function tokens({ input, output, cache_read, cache_write }: Usage): string {
  const cache = [
    cache_read && `${number(cache_read)} cached`,
    cache_write && `${number(cache_write)} written to cache`,
  ];
  const note = cache.filter(Boolean).join(", ");
  return `${number(input)} in${note && ` (${note})`}, ${number(output)} out`;
}

/** Abbreviates a path: relative to the workspace, or with ~ for the home directory. */
export function short(story: Story, path: string): string {
  const relativeTo = (dir = "") => (dir.length > 1 && path.startsWith(`${dir}/`) ? path.slice(dir.length + 1) : "");
  return relativeTo(story.workspace) || (relativeTo(story.home) ? `~/${relativeTo(story.home)}` : path);
}

/** Removes the program's directory from a command line. */
export const command = (line: string) => line.replace(/^\S*\//, "");

export const pretty = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** Escapes the characters that would hide or reorder text. Line breaks and tabs stay. */
export function visible(text: string): string {
  return text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}

/** Formats a similarity, rounded down as the command line does. */
export const score = (similarity: number) => (Math.floor(similarity * 100 + 1e-9) / 100).toFixed(2);

/** Says how a process ended. */
export const ending = (exit: number, signal?: string) => (signal ? `killed by ${signal}` : `exit ${exit}`);

/** Quotes words for a shell. Returns "" if one has a character that would not survive being shown and copied. */
export function shellLine(words: string[]): string {
  if (words.some((word) => /[\p{C}\p{Zl}\p{Zp}\\\ufffd]|\[secret:/u.test(word))) return "";
  return words.map((word) => (/^[\w./:@+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}
