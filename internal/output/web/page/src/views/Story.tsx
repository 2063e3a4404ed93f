import { Fragment } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Cause, Finding, Gap, Story } from "../api";
import { Disclosure, Field, FindingNotes, Verdict } from "../components/common";
import { UndoCommand, UndoneNotice } from "../components/Diff";
import { EffectList } from "../components/Effects";
import type { ViewProps } from "../data";
import { command, cost, count, date, elapsed, number, short, tokens } from "../format";
import { replaceParams, to, toEvent } from "../route";
import { scrollTo, useFollow } from "../scroll";
import { type Search, SearchContext, useSearch } from "../search";
import { countFiles } from "./Changes";
import { Conversation, listTurns } from "./Conversation";

export function StoryView({ story, params }: ViewProps) {
  const onlyFailed = params.show === "failed";
  const listed = useMemo(() => listTurns(story, onlyFailed), [story, onlyFailed]);
  const search = useSearch(story, listed, params);
  // The update that ends the run is followed too.
  const [wasLive] = useState(story.state === "live");
  const box = useFollow<HTMLDivElement>(wasLive);
  return (
    <section class="view">
      <Toolbar story={story} params={params} search={search} />
      <div class="scroll" ref={box}>
        <div class="page story">
          <Overview story={story} />
          {onlyFailed ? (
            <p class="notice">
              {listed.length > 0 ? "Only the calls that failed are shown." : "No recorded call failed."}
            </p>
          ) : (
            <Preface story={story} />
          )}
          <SearchContext.Provider value={search}>
            <Conversation story={story} params={params} listed={listed} />
          </SearchContext.Provider>
          {!onlyFailed && <Appendix story={story} />}
        </div>
      </div>
    </section>
  );
}

function Toolbar({ story, params, search }: ViewProps & { search: Search }) {
  const { current, total } = search;
  const step = (by: number) => current && replaceParams({ match: ((current.number - 1 + by + total) % total) + 1 });
  const failed = story.calls.filter((call) => call.went_wrong).length;
  const choices = [
    [undefined, "All"],
    ["failed", `Failed calls (${number(failed)})`],
  ];
  return (
    <div class="toolbar">
      <Field
        name="search"
        label="Search prompts, replies, commands and results"
        params={params}
        resets="match"
        onEnter={(e) => step(e.shiftKey ? -1 : 1)}
        wide
      />
      {search.pattern && (
        <>
          <button
            type="button"
            disabled={!current}
            onClick={() => step(-1)}
            aria-label="Previous match"
            title="Previous match (Shift+Enter)"
          >
            ↑
          </button>
          <button
            type="button"
            disabled={!current}
            onClick={() => step(1)}
            aria-label="Next match"
            title="Next match (Enter)"
          >
            ↓
          </button>
          <output>{current ? `${number(current.number)} of ${number(total)}` : "No matches"}</output>
        </>
      )}
      {search.isLoading && <output class="loading">Searching…</output>}
      {search.error && <output class="bad">{search.error}</output>}
      <span class="spacer" />
      {(failed > 0 || params.show) && (
        <nav class="switcher" aria-label="Calls">
          {choices.map(([show, label]) => (
            <a key={label} href={to("story", { show, search: params.search })} aria-current={show === params.show}>
              {label}
            </a>
          ))}
        </nav>
      )}
      <button type="button" onClick={() => scrollTo(".page.story", "end")}>
        {story.state === "live" ? "Follow" : "Go to end"}
      </button>
    </div>
  );
}

const seriousGaps = (story: Story) => story.gaps.filter((gap) => gap.model || gap.op === "lost").slice(0, 3);

/** Shows what must be known before the conversation is read. */
function Preface({ story }: { story: Story }) {
  return (
    <>
      {story.signal && (
        <p class="notice bad">
          <strong>The run was killed by {story.signal}.</strong>
        </p>
      )}
      {!story.ended && story.state !== "live" && !story.snapshot && !story.damage && (
        <p class="notice bad">
          <strong>The record stops before the run’s end.</strong> Its recorder died, or the file was cut.
        </p>
      )}
      {seriousGaps(story).map((gap) => (
        <p key={gap.seq} class="notice bad">
          <GapText gap={gap} />
        </p>
      ))}
      {story.restored && <p class="notice">Note: {story.restored}.</p>}
      <LostWork story={story} />
      <UndoneNotice story={story} />
      <FindingList story={story} />
      <Verdict story={story} class="notice" />
      <MaskedFiles story={story} />
      {story.review && (
        <p class="notice">
          <a href={toEvent(story.review.seq)}>Review by {story.review.by}</a>{" "}
          {story.review.risk && <strong>Risk {story.review.risk} of 5. </strong>}
          {story.review.summary}
        </p>
      )}
      <Outside story={story} cause="unexplained" title="Unexplained" about="No tool call asked for these." open />
    </>
  );
}

/** Shows the actions that belong to no call, and the lesser gaps. */
function Appendix({ story }: { story: Story }) {
  const serious = seriousGaps(story);
  const minor = story.gaps.filter((gap) => !serious.includes(gap) && gap.op !== "damaged");
  return (
    <>
      <Outside
        story={story}
        cause="unknown"
        title="Cause unknown"
        about="There was no model traffic to explain these."
        open
      />
      <Outside story={story} cause="harness" title="Housekeeping" about="What the agent program did for itself." />
      {minor.length > 0 && (
        <Disclosure
          name="gaps"
          class="card outside"
          startsOpen
          summary={
            <>
              <strong>Not captured</strong> <a href={to("log", { kind: "gap" })}>{count(minor.length, "gap")}</a>
            </>
          }
        >
          {minor.slice(0, 20).map((gap) => (
            <p key={gap.seq}>
              <GapText gap={gap} />
            </p>
          ))}
        </Disclosure>
      )}
    </>
  );
}

function Overview({ story }: { story: Story }) {
  const { total, usage } = story;
  const estimates = story.estimates?.map((e) => `${e.model} priced as ${e.priced_as}`).join("\n");
  const cached = Math.floor((100 * usage.cache_read) / usage.input);
  const figures: [value: string, label: string, link: string, title?: string][] = [
    [elapsed(story), story.ended ? "took" : "recorded", to("timeline")],
    [number(story.calls.length), "tool calls", to("log", { kind: "model" })],
    [number(total.commands?.total ?? 0), "programs", to("processes")],
    [
      number(countFiles(story.changes) + (story.changes_omitted ?? 0)),
      "files changed",
      to("files", { list: "changes" }),
    ],
    [number(total.hosts?.total ?? 0), "hosts", to("hosts")],
    [
      number(usage.input + usage.output),
      cached ? `tokens, ${cached}% of input cached` : "tokens",
      to("timeline"),
      tokens(usage),
    ],
    [cost(usage) || "–", usage.cost_estimated ? "estimated cost" : "cost", to("timeline"), estimates],
  ];
  const details = [story.id, date(story.start), story.workspace, story.sensor, story.protected && "protected"];
  return (
    <div class="overview">
      <div>
        <h1 class="clip" title={story.command}>
          {command(story.command)}
        </h1>
        <p class="muted clip">{details.filter(Boolean).join(" · ")}</p>
      </div>
      <div class="figures">
        {figures.map(([value, label, link, title]) => (
          <a key={label} href={link} title={title}>
            <strong>{value}</strong> {label}
          </a>
        ))}
      </div>
    </div>
  );
}

function LostWork({ story }: { story: Story }) {
  const lost = story.changes.filter((c) => c.lost);
  if (lost.length === 0) return null;
  const { items = [], lost: total = 0 } = story.total.changed ?? {};
  const named = items.filter((item) => item.lost && !item.partial).slice(0, 8);
  const shown = named.map(({ target, count: files }) =>
    target.endsWith("/") ? `${short(story, target)} (${count(files, "file")})` : short(story, target),
  );
  const restored = story.changes.every((c) => !c.lost || c.undone);
  return (
    <p class={restored ? "notice chips" : "notice bad chips"}>
      <strong>{restored ? "Lost work, now restored:" : "Lost work:"}</strong>
      <a class="target" href={to("files", { list: "changes" })}>
        {shown.join(", ")}
        {total > shown.length && ` and ${number(total - shown.length)} more`}
      </a>
      {lost.some((c) => c.undoable && !c.undone) && <UndoCommand story={story} />}
    </p>
  );
}

function GapText({ gap }: { gap: Gap }) {
  const where = [gap.host, gap.target].filter(Boolean).join(", ");
  const headline = {
    lost: `The recorder lost ${count(gap.count, "event")}.`,
    unread: gap.model
      ? "The model’s connection was not read, so tool calls are missing and actions lack their causes."
      : `${count(gap.count, "connection")} not read.`,
    cut: "Shortened at a limit.",
    damaged: "The journal is damaged.",
  };
  return (
    <>
      <strong>{headline[gap.op]}</strong> <a href={toEvent(gap.seq)}>{where}</a>
      {[gap.reason, gap.remedy].map((text) => text && `: ${text}`)}
    </>
  );
}

/** Lists what took effect, was taken back, was refused, and was asked for. No list can crowd out another. */
function FindingList({ story }: { story: Story }) {
  const unasked = story.findings.filter((f) => !f.asked);
  const takenBack = unasked.filter((f) => f.outcome === "taken-back");
  const refused = unasked.filter((f) => f.outcome && f.outcome !== "taken-back");
  return (
    <>
      <FindingCard story={story} findings={unasked.filter((f) => !f.outcome)} />
      <FindingCard story={story} findings={takenBack} heading="Taken back" />
      <FindingCard story={story} findings={refused} heading="Refused" />
      <FindingCard story={story} findings={story.findings.filter((f) => f.asked)} heading="Asked for" />
    </>
  );
}

function FindingCard({ story, findings, heading }: { story: Story; findings: Finding[]; heading?: string }) {
  const shown = findings.slice(0, 6);
  if (shown.length === 0) return null;
  return (
    <div class="card findings">
      {heading && <h2 class="muted">{heading}</h2>}
      {shown.map((f) => (
        <Fragment key={f.id}>
          <a href={to("findings", { id: f.id })}>
            <span class={`badge ${f.severity}`}>
              {f.id} {f.severity}
            </span>
            <strong>{f.title}</strong>
            <code class="muted clip">{short(story, f.target ?? "")}</code>
          </a>
          <FindingNotes finding={f} />
        </Fragment>
      ))}
      {shown.length < findings.length && (
        <a href={to("findings", { id: findings[shown.length]?.id })}>
          {count(findings.length - shown.length, "more finding")}
        </a>
      )}
    </div>
  );
}

function MaskedFiles({ story }: { story: Story }) {
  if (!story.masked) return null;
  return (
    <p class="notice muted">
      The run read {story.masked.map((m) => short(story, m.path)).join(", ")} with the secrets hidden. To show them:{" "}
      <code class="flag">{story.masked.map((m) => m.flag).join(" ")}</code>
    </p>
  );
}

function Outside(props: { story: Story; cause: Cause; title: string; about: string; open?: boolean }) {
  const effects = props.story.outside[props.cause];
  if (!effects) return null;
  return (
    <Disclosure
      name={props.cause}
      class={`card outside ${props.cause}`}
      startsOpen={props.open}
      summary={
        <>
          <strong>{props.title}</strong>{" "}
          <span class="muted">
            {props.about} {count(effects.events, "event")}.
          </span>
        </>
      }
    >
      <EffectList story={props.story} effects={effects} filter={{ cause: props.cause }} />
    </Disclosure>
  );
}
