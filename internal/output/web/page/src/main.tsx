import { Fragment, options, render } from "preact";
import { App } from "./App";
import { SourceContext, server } from "./data";
import { visible } from "./format";
import { to } from "./route";
import { openSnapshot } from "./snapshot";
import "./styles/base.css";
import "./styles/lists.css";
import "./styles/overview.css";
import "./styles/story.css";
import "./styles/pictures.css";
import "./styles/compare.css";

// Any text may be an agent's. Passing all of it through one hook leaves no view to forget.
const shown = (child: unknown): unknown =>
  typeof child === "string" ? visible(child) : Array.isArray(child) ? child.map(shown) : child;
options.vnode = (vnode) => {
  const props = vnode.props as { children?: unknown; title?: unknown };
  if (typeof vnode.type !== "string" && vnode.type !== Fragment) return;
  props.children = shown(props.children);
  if (props.title) props.title = shown(props.title);
};

async function start(root: HTMLElement) {
  const packed = document.getElementById("snapshot")?.textContent;
  const source = packed ? await openSnapshot(packed) : server;
  if (source.only && !location.hash.startsWith("#/run/")) location.replace(to("story", {}, source.only));
  render(
    <SourceContext.Provider value={source}>
      <App />
    </SourceContext.Provider>,
    root,
  );
}

const root = document.getElementById("app") as HTMLElement;
start(root).catch((error: Error) => {
  root.textContent = `The page could not be opened: ${error.message}`;
});
