import { Fragment } from "preact";
import type { Edge, EdgeKind } from "../api";
import { count } from "../format";

export const kinds: EdgeKind[] = ["write", "host", "command", "read"];

/** An edge with the CSS class that colours it. */
export interface ColouredEdge extends Edge {
  tone: string;
}

const maxPerSide = 28;
const maxLabel = 40;
const maxListed = 2000;
const rowHeight = 22;
const width = 1100;

const shorten = (name: string) => (name.length > maxLabel ? `${name.slice(0, 12)}…${name.slice(13 - maxLabel)}` : name);

/** Draws edges as a star, with the heaviest of each side. The others are listed below it. */
export function Star({ centre, left, right }: { centre: string; left: ColouredEdge[]; right: ColouredEdge[] }) {
  const sorted = [left, right].map((edges) => edges.toSorted((a, b) => b.weight - a.weight));
  const heaviest = Math.max(...sorted.map((edges) => edges[0]?.weight ?? 1), 1);
  // Each kind has a row for its caption, and an empty row separates it from the kind before.
  const sides = sorted.map((edges) =>
    kinds
      .flatMap((kind) => {
        const own = edges.slice(0, maxPerSide).filter((edge) => edge.kind === kind);
        return own.length > 0 ? [undefined, kind, ...own] : [];
      })
      .slice(1),
  );
  const height = rowHeight * (Math.max(...sides.map((side) => side.length), 6) + 2);
  return (
    <>
      <figure class="star card">
        <svg viewBox={`${-width / 2} ${-height / 2} ${width} ${height}`} role="img" aria-label="Resource graph">
          {sides.map((side, isRight) =>
            side.map((item, i) => {
              const sign = isRight ? 1 : -1;
              const y = rowHeight * (i - (side.length - 1) / 2);
              const x = sign * (120 + 110 * Math.cos((Math.PI * y) / height));
              const label = { x: x + sign * 12, y, "text-anchor": isRight ? "start" : "end" } as const;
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
      </figure>
      <EdgeList title="Too light to draw" edges={sorted.flatMap((edges) => edges.slice(maxPerSide))} />
    </>
  );
}

/** Lists edges by kind, behind a title that counts them. */
export function EdgeList({ title, edges }: { title: string; edges: ColouredEdge[] }) {
  if (edges.length === 0) return null;
  return (
    <details class="edges card">
      <summary>
        {title} <span class="muted">{count(edges.length, "edge")}</span>
      </summary>
      <dl>
        {kinds.map((kind) => {
          const own = edges.filter((edge) => edge.kind === kind);
          return (
            own.length > 0 && (
              <Fragment key={kind}>
                <dt>{kind}</dt>
                <dd>
                  {own.slice(0, maxListed).map((edge) => (
                    <div key={edge.name} class={`key ${edge.tone}`}>
                      {edge.name}
                    </div>
                  ))}
                  {own.length > maxListed && `and ${count(own.length - maxListed, "other")}`}
                </dd>
              </Fragment>
            )
          );
        })}
      </dl>
    </details>
  );
}
