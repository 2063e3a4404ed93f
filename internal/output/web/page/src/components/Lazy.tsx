import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

interface Props {
  /** See Position.anchors. */
  anchor: string;
  /** Its height in pixels until it has been drawn. */
  estimate: number;
  /** Whether it is drawn wherever it is. */
  eager: boolean;
  children: ComponentChildren;
}

/** Draws its children only while they are near the visible part of the view, and in print. Else it keeps their space. */
export function Lazy({ anchor, estimate, eager, children }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const height = useRef<number>(undefined);
  const [isNear, setNear] = useState(false);
  const [isPrinting, setPrinting] = useState(false);
  useEffect(() => {
    const element = box.current as HTMLElement;
    const options = { root: element.closest(".scroll"), rootMargin: "150% 0px" };
    const observer = new IntersectionObserver((entries) => setNear(entries.at(-1)?.isIntersecting ?? false), options);
    observer.observe(element);
    const listeners = new AbortController();
    addEventListener("beforeprint", () => setPrinting(true), listeners);
    addEventListener("afterprint", () => setPrinting(false), listeners);
    return () => {
      observer.disconnect();
      listeners.abort();
    };
  }, []);
  const isDrawn = eager || isNear || isPrinting;
  const wasOnScreen = useRef(false);
  if (wasOnScreen.current && !isDrawn) height.current = box.current?.offsetHeight;
  wasOnScreen.current = eager || isNear;
  return (
    <div ref={box} data-anchor={anchor} style={isDrawn ? undefined : { height: `${height.current ?? estimate}px` }}>
      {isDrawn && children}
    </div>
  );
}
