import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

const rowHeight = 26;
/** Browsers limit an element's height. A taller list is scaled: a pixel of scrolling moves more than one of rows. */
const maxHeight = 15_000_000;

/** Marks the line breaks in a text for a row, which would else read as spaces. */
export const oneLine = (text = "") => text.replaceAll("\n", " ↵ ");

interface Props {
  /** Its rows get the ids ID-0, ID-1 and so on. */
  id?: string;
  label: string;
  /** Whether it belongs to an input, which has the focus and the keys. */
  isPopup?: boolean;
  total: number;
  /** The selected row, which is kept in view. */
  selected?: number;
  /** Whether a list that is scrolled to its end stays there as it grows. */
  sticky?: boolean;
  row(index: number): ComponentChildren;
  onSelect(index: number): void;
  onRange?(first: number, last: number): void;
  onKey?(key: string): void;
}

/** A list of any length that renders only the rows in view. The arrow keys move its selection. */
export function VirtualList(props: Props) {
  const { id = "rows", label, isPopup, total, selected, sticky, row, onSelect, onRange, onKey } = props;
  const box = useRef<HTMLDivElement>(null);
  const atEnd = useRef(false);
  const [{ top, view }, setViewport] = useState({ top: 0, view: 0 });
  const height = Math.min(total * rowHeight, maxHeight);
  const scale = height === maxHeight ? (total * rowHeight - view) / (height - view) : 1;
  const offset = top * scale;
  const first = Math.max(Math.floor(offset / rowHeight) - 10, 0);
  const last = Math.min(Math.ceil((offset + view) / rowHeight) + 10, total);

  // Rows are positioned relative to an anchor row that seldom changes, so scrolling paints only the new ones.
  const anchor = first - (first % 500);

  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    const measure = () => setViewport({ top: element.scrollTop, view: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.onscroll = () => {
      atEnd.current = element.scrollTop + element.clientHeight >= element.scrollHeight - 2;
      measure();
    };
    measure();
    return () => observer.disconnect();
  }, []);
  useEffect(() => onRange?.(first, last), [first, last, onRange]);
  useLayoutEffect(() => {
    if (sticky && atEnd.current) box.current?.scrollTo({ top: height });
  }, [height, sticky]);
  // This runs only when the selection changes, so that it does not undo the user's scrolling.
  useLayoutEffect(() => {
    if (selected === undefined || selected < 0 || view === 0) return;
    const y = selected * rowHeight;
    const nearest = Math.min(Math.max(offset, y + rowHeight - view), y);
    const isFar = Math.abs(nearest - offset) > 2 * rowHeight;
    if (nearest !== offset) box.current?.scrollTo({ top: (isFar ? y - view / 3 : nearest) / scale });
  }, [selected, view > 0]);

  const press = (e: KeyboardEvent) => {
    const page = Math.floor(view / rowHeight);
    const steps: Record<string, number> = {
      ArrowDown: 1,
      j: 1,
      ArrowUp: -1,
      k: -1,
      PageDown: page,
      PageUp: -page,
      End: total,
      Home: -total,
    };
    const step = steps[e.key];
    if (e.target !== box.current || e.ctrlKey || e.metaKey || e.altKey) return;
    if (step === undefined) return onKey?.(e.key);
    e.preventDefault();
    const from = selected !== undefined && selected >= 0 ? selected : Math.ceil(offset / rowHeight) - 1;
    if (total > 0) onSelect(Math.min(Math.max(from + step, 0), total - 1));
  };

  return (
    <div
      id={id}
      class="list"
      ref={box}
      role="listbox"
      aria-label={label}
      aria-activedescendant={
        selected !== undefined && selected >= first && selected < last ? `${id}-${selected}` : undefined
      }
      tabIndex={isPopup ? -1 : 0}
      onKeyDown={press}
    >
      <div class="extent" style={{ height: `${height}px` }}>
        <div style={{ transform: `translateY(${top - offset + anchor * rowHeight}px)` }}>
          {Array.from({ length: Math.max(last - first, 0) }, (_, i) => first + i).map((index) => (
            // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list has the focus and the keys
            <div
              key={index}
              id={`${id}-${index}`}
              aria-posinset={index + 1}
              aria-setsize={total}
              style={{ top: `${(index - anchor) * rowHeight}px` }}
              class="row"
              role="option"
              aria-selected={index === selected}
              onClick={(e) => (e.target as Element).closest("a, button") || onSelect(index)}
            >
              {row(index)}
            </div>
          ))}
        </div>
      </div>
    </div>
  );
}
