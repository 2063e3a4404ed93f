import type { Explanation, Finding, Story } from "../api";
import { Chain } from "../components/Chain";
import { FindingNotes, Pending, Verdict, Why } from "../components/common";
import { useRunApi, type ViewProps } from "../data";
import { count } from "../format";
import { to } from "../route";

export function Findings({ story, params }: ViewProps) {
  const chosen = params.id ? story.findings.find((f) => f.id === params.id) : story.findings[0];
  if (story.findings.length === 0) return <Verdict story={story} class="empty" />;
  return (
    <section class="view scroll">
      <div class="page">
        <Verdict story={story} class="notice" />
        {story.findings.length > 1 && (
          <nav class="finding-tabs" aria-label="Findings">
            {story.findings.map((f) => (
              <a key={f.id} href={to("findings", { id: f.id })} aria-current={f === chosen} title={f.title}>
                <span class={`badge ${f.severity}`}>{f.id}</span> <span class="clip">{f.title}</span>
              </a>
            ))}
          </nav>
        )}
        {chosen ? (
          <Details story={story} finding={chosen} />
        ) : (
          <Pending error={`This run has no finding ${params.id}.`} />
        )}
      </div>
    </section>
  );
}

function Details({ story, finding }: { story: Story; finding: Finding }) {
  const { value, error } = useRunApi<Explanation>(story, `findings/${finding.id}`);
  return (
    <>
      <div>
        <h1 class="finding-title">{finding.title}</h1>
        <p class="chips muted">
          <span class={`badge ${finding.severity}`}>
            {finding.id} {finding.severity}
          </span>
          {finding.category} · rule {finding.rules?.join(", ") ?? finding.rule}{" "}
          <Why story={story} call={finding.call} />
        </p>
        <p class="prose">{finding.detail}</p>
        <FindingNotes finding={finding} />
      </div>
      {value ? (
        <Chain steps={value.steps} evidence={finding.events} severity={finding.severity} />
      ) : (
        <Pending error={error} />
      )}
      {value?.omitted && <p class="muted">The chain leaves out {count(value.omitted, "more event")}.</p>}
    </>
  );
}
