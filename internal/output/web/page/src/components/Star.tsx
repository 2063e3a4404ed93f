import type { Edge, EdgeKind } from "../api";
import { count } from "../format";

export const kinds: EdgeKind[] = ["write", "host", "command", "read"];

/** An edge with the CSS class that colours it. */
export interface ColouredEdge extends Edge {
  tone: string;
}

const maxEdges = 44;
const maxLabel = 40;
const rowHeight = 22;
const width = 1100;

const shorten = (name: string) => (name.length > maxLabel ? `${name.slice(0, 12)}…${name.slice(13 - maxLabel)}` : name);

/** Draws a resource graph as a star: the run at the centre, and its heaviest edges, with reads on the right. */
export function Star({ centre, edges }: { centre: string; edges: ColouredEdge[] }) {
  const shown = edges.toSorted((a, b) => b.weight - a.weight).slice(0, maxEdges);
  const heaviest = Math.max(shown[0]?.weight ?? 1, 1);
  // Each kind has a row for its caption, and an empty row separates it from the kind before.
  const sides = [kinds.slice(0, 3), kinds.slice(3)].map((side) =>
    side
      .flatMap((kind) => {
        const own = shown.filter((edge) => edge.kind === kind);
        return own.length > 0 ? [undefined, kind, ...own] : [];
      })
      .slice(1),
  );
  const height = rowHeight * (Math.max(...sides.map((side) => side.length), 6) + 2);
  return (
    <figure class="star card">
      <svg viewBox={`${-width / 2} ${-height / 2} ${width} ${height}`} role="img" aria-label="Resource graph">
        {sides.map((side, right) =>
          side.map((item, i) => {
            const sign = right ? 1 : -1;
            const y = rowHeight * (i - (side.length - 1) / 2);
            const x = sign * (120 + 110 * Math.cos((Math.PI * y) / height));
            const label = { x: x + sign * 12, y, "text-anchor": right ? "start" : "end" } as const;
            if (typeof item !== "object") {
              return (
                item && (
                  <text key={item} class="caption" {...label}>
                    {item}
                  </text>
                )
              );
            }
            const size = Math.sqrt(item.weight / heaviest);
            return (
              <g key={item.kind + item.name} class={`spoke ${item.tone} ${item.weight <= 0.1 ? "light" : ""}`}>
                <title>{`${item.kind} ${item.name}, weight ${item.weight}`}</title>
                <path d={`M0 0 C${x / 2} 0 ${x / 2} ${y} ${x} ${y}`} stroke-width={0.5 + 6 * size} />
                <circle cx={x} cy={y} r={2 + 4 * size} />
                <text {...label}>{shorten(item.name)}</text>
              </g>
            );
          }),
        )}
        <circle class="hub" r="26" />
        <text class="hub" text-anchor="middle">
          {centre}
        </text>
      </svg>
      {edges.length > shown.length && (
        <figcaption class="muted">Not drawn: {count(edges.length - shown.length, "lighter edge")}.</figcaption>
      )}
    </figure>
  );
}
