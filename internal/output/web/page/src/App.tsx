import type { ComponentChildren, ComponentType } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { Progress, Story } from "./api";
import { Pending, Status } from "./components/common";
import { EventPanel } from "./components/EventPanel";
import { SourceContext, useApi, useTicks, type ViewProps } from "./data";
import { date, visible } from "./format";
import { type Params, type Route, replaceParams, to, useRoute } from "./route";
import { Compare } from "./views/Compare";
import { Files } from "./views/Files";
import { Findings } from "./views/Findings";
import { Graph } from "./views/Graph";
import { Hosts } from "./views/Hosts";
import { Log } from "./views/Log";
import { Overview } from "./views/Overview";
import { Processes } from "./views/Processes";
import { Runs } from "./views/Runs";
import { Skills } from "./views/Skills";
import { StoryView } from "./views/Story";
import { Timeline } from "./views/Timeline";

/** The views of one run, in the order of their tabs and of the keys 1 to 9. */
const runViews = new Map<string, ComponentType<ViewProps>>([
  ["story", StoryView],
  ["findings", Findings],
  ["timeline", Timeline],
  ["processes", Processes],
  ["files", Files],
  ["hosts", Hosts],
  ["log", Log],
  ["graph", Graph],
  ["skills", Skills],
]);

/** The views that span several runs. */
const homeViews = new Map<string, ComponentType<{ params: Params }>>([
  ["runs", Runs],
  ["compare", Compare],
  ["overview", Overview],
]);

export function App() {
  const route = useRoute();
  useShortcuts(route.run);
  return route.run ? <RunPage key={route.run} {...route} /> : <HomePage {...route} />;
}

function HomePage(route: Route) {
  const isFleet = useApi<{ fleet: boolean }>("server").value?.fleet;
  const names = [...homeViews.keys()].filter((name) => isFleet || name !== "overview");
  const View = homeViews.get(route.view) ?? Runs;
  document.title = "tattle";
  return (
    <>
      <Header>
        <Tabs names={names} current={route.view} />
      </Header>
      <main>{View === Overview && isFleet === false ? <Runs params={{}} /> : <View params={route.params} />}</main>
    </>
  );
}

function RunPage({ run, view, params }: Route) {
  const { omission } = useContext(SourceContext);
  const [live, setLive] = useState(false);
  const progress = useApi<Progress>(`runs/${run}/progress`, {}, useTicks(live ? 200 : 0));
  const loaded = useApi<Story>(`runs/${run}/story`, {}, live && JSON.stringify(progress.value));
  const story = loaded.value;
  useEffect(() => {
    setLive(story?.state === "live");
    document.title = visible(`${story?.name || run} · ${view} · tattle`);
  }, [story, run, view]);
  const View = runViews.get(view) ?? StoryView;
  const error = progress.error ?? loaded.error;
  return (
    <>
      <Header>
        <span class="run-name clip" title={story?.command}>
          {story?.name || run}
        </span>
        {story && <Status run={story} />}
        <Tabs names={[...runViews.keys()]} current={view} counts={{ findings: story?.findings.length }} />
      </Header>
      {story && error && <p class="notice bad">{error}</p>}
      {story?.damage && (
        <p class="notice bad" role="alert">
          <strong>The journal is damaged. What it shows is unverified, and events and findings may be missing.</strong>{" "}
          Why: {story.damage}.
        </p>
      )}
      {story?.snapshot && (
        <p class="notice snapshot">
          <strong>This is a snapshot, taken on {date(story.snapshot)} while the run was still going.</strong> What it
          did later is missing.
        </p>
      )}
      {omission && <p class="notice">{omission}</p>}
      <main>
        {story ? <View story={story} params={params} /> : <Pending error={error} />}
        {story && params.event && <EventPanel story={story} seq={params.event} />}
      </main>
    </>
  );
}

function Header({ children }: { children: ComponentChildren }) {
  const { exportedRun } = useContext(SourceContext);
  const toggleTheme = () => {
    const { dataset } = document.documentElement;
    const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = dark ? "light" : "dark";
    dispatchEvent(new Event("themechange"));
  };
  return (
    <header class="top">
      <a class="brand" href={exportedRun ? to("story") : "#/runs"}>
        tattle
      </a>
      {children}
      <button type="button" class="icon theme" onClick={toggleTheme} title="Light or dark" aria-label="Light or dark">
        ◐
      </button>
    </header>
  );
}

function Tabs(props: { names: string[]; current: string; counts?: Record<string, number | undefined> }) {
  return (
    <nav aria-label="Views">
      {props.names.map((name, i) => (
        <a key={name} href={to(name)} aria-current={name === props.current ? "page" : undefined} title={`Key ${i + 1}`}>
          {name}
          {props.counts?.[name] ? <span class="count">{props.counts[name]}</span> : null}
        </a>
      ))}
    </nav>
  );
}

function useShortcuts(run?: string) {
  useEffect(() => {
    const press = (e: KeyboardEvent) => {
      if (e.ctrlKey || e.metaKey || e.altKey) return;
      const view = [...(run ? runViews : homeViews).keys()][Number(e.key) - 1];
      if (e.target instanceof HTMLInputElement || e.target instanceof HTMLSelectElement) {
        if (e.key === "Escape") e.target.blur();
      } else if (view) {
        location.assign(to(view));
      } else if (e.key === "Escape") {
        replaceParams({ event: undefined });
      } else if (e.key === "/") {
        e.preventDefault();
        document.querySelector<HTMLElement>("input[type=search]")?.focus();
      }
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [run]);
}
