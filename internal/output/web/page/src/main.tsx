import { Fragment, options, render } from "preact";
import { App } from "./App";
import { SourceContext, server } from "./data";
import { visible } from "./format";
import { rememberHistory } from "./history";
import { to } from "./route";
import { openSnapshot } from "./snapshot";
import "./styles/base.css";
import "./styles/lists.css";
import "./styles/overview.css";
import "./styles/story.css";
import "./styles/changes.css";
import "./styles/hosts.css";
import "./styles/pictures.css";
import "./styles/compare.css";

// Any text may come from an agent. It is all escaped in this one Preact hook, so that no view can forget to.
const escapeText = (child: unknown): unknown =>
  typeof child === "string" ? visible(child) : Array.isArray(child) ? child.map(escapeText) : child;
options.vnode = (vnode) => {
  const props = vnode.props as { children?: unknown; title?: unknown };
  if (typeof vnode.type !== "string" && vnode.type !== Fragment) return;
  props.children = escapeText(props.children);
  if (props.title) props.title = escapeText(props.title);
};

async function start(root: HTMLElement) {
  const encoded = document.getElementById("snapshot")?.textContent;
  const source = encoded ? await openSnapshot(encoded) : server;
  if (source.exportedRun && !location.hash.startsWith("#/run/")) location.replace(to("story", {}, source.exportedRun));
  rememberHistory();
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
