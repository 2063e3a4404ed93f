import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Severity, Step } from "../api";
import { to, toEvent } from "../route";

const headings = ["Source", "Tool call", "Processes", "Target"];
const columnOf = { prompt: 0, cause: 0, call: 1, process: 2, action: 3, result: 3 };

interface Node {
  step: Step;
  parent?: number;
  row: number;
  column: number;
}

/** Puts each step in its type's column. It shares a row with the previous step if that is its parent. */
function layOut(steps: Step[]): Node[] {
  const nodes: Node[] = [];
  for (const step of steps) {
    const parent = nodes.findLastIndex((node) => node.step.depth < step.depth);
    const previous = nodes.at(-1);
    const column = columnOf[step.type];
    const beside = previous && parent === nodes.length - 1 && column > previous.column;
    nodes.push({ step, column, parent: parent < 0 ? undefined : parent, row: (previous?.row ?? 0) + (beside ? 0 : 1) });
  }
  return nodes;
}

function arrow(from: HTMLElement, to: HTMLElement): string {
  const [right, bottom, y] = [
    from.offsetLeft + from.offsetWidth,
    from.offsetTop + from.offsetHeight,
    to.offsetTop + 20,
  ];
  if (to.offsetLeft > right) return `M${right} ${from.offsetTop + 20}H${to.offsetLeft - 20}V${y}H${to.offsetLeft - 2}`;
  if (to.offsetTop - bottom < 30) return `M${to.offsetLeft + 24} ${bottom}V${to.offsetTop - 2}`;
  return `M${from.offsetLeft} ${bottom - 12}h-12V${y}H${to.offsetLeft - 2}`;
}

function link(step: Step): string {
  if (step.type === "call" || step.type === "prompt") return to("story", { call: step.call, turn: step.turn });
  return step.seq ? toEvent(step.seq) : to("log", { cause: step.label });
}

/** Draws a chain of causes. The steps that are a finding's evidence are numbered in the finding's order. */
export function Chain({ steps, evidence, severity }: { steps: Step[]; evidence: number[]; severity: Severity }) {
  const nodes = useMemo(() => layOut(steps), [steps]);
  const box = useRef<HTMLDivElement>(null);
  const [arrows, setArrows] = useState<string[]>([]);
  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    const observer = new ResizeObserver(() => {
      const boxes = element.querySelectorAll<HTMLElement>(".node");
      setArrows(
        nodes.flatMap(({ parent }, i) => {
          const [from, to] = [boxes[parent ?? -1], boxes[i]];
          return from && to ? [arrow(from, to)] : [];
        }),
      );
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, [nodes]);

  return (
    <div class="card chain" ref={box}>
      <svg aria-hidden="true">
        <marker id="head" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="5" markerHeight="5" orient="auto">
          <path d="M0 0L6 3L0 6z" />
        </marker>
        {arrows.map((path) => (
          <path key={path} class="edge" d={path} marker-end="url(#head)" />
        ))}
      </svg>
      {headings.map((heading) => (
        <h3 key={heading}>{heading}</h3>
      ))}
      {nodes.map(({ step, row, column }) => {
        const rank = evidence.indexOf(step.seq ?? 0) + 1;
        const linkedBy = step.type === "action" && step.event?.evidence;
        return (
          <a
            key={`${row} ${column}`}
            class={`node ${step.type} ${rank ? `evidence ${severity}` : ""}`}
            style={{ "--row": row + 1, "--column": column + 1 }}
            href={link(step)}
          >
            {rank > 0 && evidence.length > 1 && <span class="rank">{rank}</span>}
            <strong>{step.label}</strong>
            <span class={step.quoted ? "text quoted" : "text"}>{step.text}</span>
            {step.note && <span class="note">{step.note}</span>}
            {linkedBy && (
              <span class="note">
                tied to the call by {linkedBy.join() === "time" ? "time alone" : linkedBy.join(" and ")}
              </span>
            )}
          </a>
        );
      })}
    </div>
  );
}
