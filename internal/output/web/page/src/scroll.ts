import { useLayoutEffect, useRef } from "preact/hooks";

/** Where an element is scrolled to. */
export interface Position {
  top: number;
  /**
   * The elements with a data-anchor attribute at its top edge, innermost first, each with its offset from that edge.
   * They hold the place where the content above has another height than it had, as lazily drawn content does.
   */
  anchors: [name: string, offset: number][];
}

const scrollers = () => [...document.querySelectorAll("main :is(.scroll, .list)")];
const offsetIn = (box: Element, e: Element) => e.getBoundingClientRect().top - box.getBoundingClientRect().top;

/** Returns the position of everything that scrolls in the view and the panel. */
export function scrollPositions(): Position[] {
  return scrollers().map((box) => {
    const edge = box.getBoundingClientRect().top;
    const candidates = box.scrollTop > 0 ? box.querySelectorAll<HTMLElement>("[data-anchor]") : [];
    const anchors: Position["anchors"] = [];
    let parent = box;
    for (const e of candidates) {
      if (!parent.contains(e)) break;
      if (e.getBoundingClientRect().bottom <= edge) continue;
      anchors.unshift([e.dataset.anchor ?? "", offsetIn(box, e)]);
      parent = e;
    }
    return { top: box.scrollTop, anchors };
  });
}

function topFor(box: Element, { top, anchors }: Position): number {
  for (const [name, offset] of anchors) {
    const e = box.querySelector(`[data-anchor="${CSS.escape(name)}"]`);
    if (e) return box.scrollTop + offsetIn(box, e) - offset;
  }
  return top;
}

let holding: AbortController | undefined;

/** Ends the current hold, and reports whether there was one. */
export function releaseScroll(): boolean {
  const held = holding?.signal.aborted === false;
  holding?.abort();
  return held;
}

/**
 * Calls place before each frame, until the view has loaded and its height has settled, or the reader takes over.
 * Scrolling once would miss, since what comes into view is only then drawn or fetched.
 */
function hold(place: () => void) {
  releaseScroll();
  holding = new AbortController();
  const { signal } = holding;
  for (const type of ["wheel", "pointerdown", "keydown"])
    addEventListener(type, releaseScroll, { signal, capture: true });
  let [lastLayout, stillFrames] = ["", 0];
  const frame = () => {
    if (signal.aborted) return;
    place();
    const layout = scrollers().map((box) => `${box.scrollTop} ${box.scrollHeight}`);
    stillFrames = layout.join() === lastLayout && !document.querySelector(".loading") ? stillFrames + 1 : 0;
    lastLayout = layout.join();
    if (stillFrames < 6) requestAnimationFrame(frame);
    else releaseScroll();
  };
  requestAnimationFrame(frame);
}

let restoring: AbortController | undefined;

/** Reports whether saved positions are being restored. */
export const isRestoring = () => restoring?.signal.aborted === false;

export function restoreScroll(positions: Position[]) {
  hold(() => {
    for (const [i, box] of scrollers().entries()) {
      const position = positions[i];
      if (position) box.scrollTop = topFor(box, position);
    }
  });
  restoring = holding;
}

/** Scrolls to the element that matches selector, once it is drawn. A restored position takes precedence. */
export function scrollTo(selector: string, block: ScrollLogicalPosition) {
  if (!isRestoring()) hold(() => document.querySelector(selector)?.scrollIntoView({ block }));
}

/**
 * Keeps an element scrolled to its end as its first child grows. It stops when the reader scrolls away or opens
 * something long, and resumes when they scroll to the end again. The result is the ref for that element.
 */
export function useFollow<T extends HTMLElement>(enabled: boolean) {
  const ref = useRef<T>(null);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!enabled || !box?.firstElementChild) return;
    const isAtEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < 24;
    let [following, top] = [isAtEnd(), box.scrollTop];
    // The content may have grown since the scroll that an event reports, so only a move up ends the following.
    const measure = () => {
      if (box.scrollTop !== top) following = isAtEnd() || (following && box.scrollTop > top);
      top = box.scrollTop;
    };
    const observer = new ResizeObserver(() => {
      measure();
      if (following) box.scrollTop = box.scrollHeight;
      top = box.scrollTop;
    });
    observer.observe(box.firstElementChild);
    box.onscroll = measure;
    box.onclick = (e) => {
      if (!(e.target as Element).closest("summary, button, a")) return;
      following = false;
      setTimeout(() => (following = isAtEnd()), 100);
    };
    return () => {
      observer.disconnect();
      box.onscroll = box.onclick = null;
    };
  }, [enabled]);
  return ref;
}
