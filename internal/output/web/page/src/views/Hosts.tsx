import type { Host, HostCounts, HostShare, Story } from "../api";
import { Disclosure, Pending, Why } from "../components/common";
import { useRunApi, type ViewProps } from "../data";
import { bytes, count, number } from "../format";
import { to } from "../route";

type Direction = "sent" | "received";

const attempts = (counts: HostCounts) => counts.connections + counts.datagrams;
const sharesShown = 4;
const addressesShown = 8;

/** The first group has the hosts that the story counts. See Host.IsListed in query/hosts. */
const groups = ["Host", "Blocked by the policy", "Name servers and system sockets"];
const groupOf = (host: Host) => groups[host.blocked === attempts(host) ? 1 : host.routine ? 2 : 0];

export function Hosts({ story }: ViewProps) {
  const { value, error } = useRunApi<Host[]>(story, "hosts");
  if (!value) return <Pending error={error} />;
  if (value.length === 0) return <p class="empty">{noHosts(story)}</p>;
  const most = value.reduce((most, host) => Math.max(most, host.sent, host.received), 1);
  const sorted = value.toSorted((a, b) => b.sent + b.received - a.sent - a.received);
  return (
    <section class="view scroll">
      <table class="hosts">
        {groups.map((group) => {
          const hosts = sorted.filter((host) => groupOf(host) === group);
          return hosts.length > 0 && <Group key={group} title={group} story={story} hosts={hosts} most={most} />;
        })}
      </table>
      {value.some((host) => host.sent_partial || host.received_partial) && (
        <p class="hosts-note muted">
          {story.state === "live"
            ? "≥ and “not known” mark figures that may be behind: an open connection reports its bytes up to 30 seconds late."
            : "≥ and “not known” mark bytes that the record lacks: it has a gap, the sensor cannot count them, or an earlier tattle recorded the run."}
        </p>
      )}
    </section>
  );
}

function noHosts(story: Story): string {
  if (story.complete) return "This run made no connections.";
  return story.state === "live" ? "No connections so far." : "The incomplete record shows no connections.";
}

function Group({ title, story, hosts, most }: { title: string; story: Story; hosts: Host[]; most: number }) {
  return (
    <>
      <thead>
        <tr>
          <th class="grow">{title}</th>
          <th class="wide-only figure">Connections</th>
          <th class="figure">Sent</th>
          <th class="figure">Received</th>
        </tr>
      </thead>
      <tbody>
        {hosts.map((host) => (
          <tr key={host.name}>
            <td class="grow">
              <Heading story={story} host={host} />
              <Shares story={story} host={host} />
            </td>
            <td class="wide-only figure">
              {host.connections > 0 && <div>{number(host.connections)}</div>}
              {host.datagrams > 0 && <div>{count(host.datagrams, "datagram")}</div>}
            </td>
            <Amount host={host} direction="sent" most={most} />
            <Amount host={host} direction="received" most={most} />
          </tr>
        ))}
      </tbody>
    </>
  );
}

const failures: Record<string, string> = {
  ECONNREFUSED: "refused",
  ETIMEDOUT: "timed out",
  EHOSTUNREACH: "unreachable",
  ENETUNREACH: "unreachable",
  ECANCELED: "given up",
};

function Heading({ story, host }: { story: Story; host: Host }) {
  const addresses = host.addresses.length === 1 && host.addresses[0] === host.name ? [] : host.addresses;
  const failed = host.failed - host.blocked;
  const some = (n: number) => (n < attempts(host) ? `${number(n)} of ${number(attempts(host))} ` : "");
  return (
    <div class="chips">
      <a class="name" href={to("log", { peer: host.name })} title="Show its events">
        {host.name}
      </a>
      {failed > 0 && (
        <span class="badge medium" title={host.error}>
          {some(failed) + (failures[host.error ?? ""] ?? "failed")}
        </span>
      )}
      {host.blocked > 0 && <span class="badge medium">{`${some(host.blocked)}blocked`}</span>}
      {host.open > 0 && (
        <span class="badge">{`${number(host.open)} ${story.state === "live" ? "open" : "open at the end"}`}</span>
      )}
      {host.unread > 0 && (
        <a class="badge medium" href={to("log", { peer: host.name, op: "unread" })}>
          {number(host.unread)} not read
        </a>
      )}
      <code class="muted addresses">
        {addresses.slice(0, addressesShown).join(", ")}
        {addresses.length > addressesShown && ` and ${number(addresses.length - addressesShown)} more`}
      </code>
    </div>
  );
}

/** Formats the bytes of one direction. It never shows an unknown figure as 0. */
function amount(counts: HostCounts, direction: Direction): string {
  if (!counts[`${direction}_partial`]) return bytes(counts[direction]);
  return counts[direction] > 0 ? `≥ ${bytes(counts[direction])}` : "not known";
}

function Amount({ host, direction, most }: { host: Host; direction: Direction; most: number }) {
  const n = host[direction];
  return (
    <td class={n > 0 ? "figure" : "figure muted"} title={n > 0 ? count(n, "byte") : undefined}>
      {host.failed === attempts(host) && n === 0 ? "–" : amount(host, direction)}
      <div class="meter" style={{ width: `${(100 * n) / most}%` }} />
    </td>
  );
}

function Shares({ story, host }: { story: Story; host: Host }) {
  const list = (shares: HostShare[]) =>
    shares.map((share) => <Share key={share.call ?? share.cause} story={story} host={host} share={share} />);
  const shown = host.shares.length > sharesShown + 1 ? sharesShown : host.shares.length;
  const rest = host.shares.slice(shown);
  const sent = rest.reduce((sum, share) => sum + share.sent, 0);
  const summary = `${number(rest.length)} more${host.sent_partial ? "" : `, which sent ${bytes(sent)}`}`;
  return (
    <div class="shares">
      {list(host.shares.slice(0, shown))}
      {rest.length > 0 && (
        <Disclosure name={`shares of ${host.name}`} summary={summary}>
          {list(rest)}
        </Disclosure>
      )}
    </div>
  );
}

function percent(part: number, whole: number): string {
  const rounded = Math.round((100 * part) / whole);
  return rounded === 0 && part > 0 ? "<1%" : rounded === 100 && part < whole ? ">99%" : `${rounded}%`;
}

function Share({ story, host, share }: { story: Story; host: Host; share: HostShare }) {
  const call = story.calls.find((c) => c.id === share.call);
  const failed = share.failed > 0 && share.failed === attempts(share);
  return (
    <div class="share">
      <Why story={story} cause={share.cause} call={share.call} />
      <code class="clip muted wide-only">{call?.request}</code>
      {host.shares.length > 1 && (
        <span class="figure" title={`Received: ${amount(share, "received")}`}>
          {failed ? "failed" : share.sent_partial && share.sent === 0 ? "not known" : `sent ${amount(share, "sent")}`}
          {host.sent > 0 && !host.sent_partial && <span class="muted percent"> {percent(share.sent, host.sent)}</span>}
        </span>
      )}
    </div>
  );
}
