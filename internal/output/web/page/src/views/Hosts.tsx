import type { Host } from "../api";
import { Pending, Why } from "../components/common";
import { useRunApi, type ViewProps } from "../data";
import { bytes, number } from "../format";
import { to } from "../route";

export function Hosts({ story }: ViewProps) {
  const { value, error } = useRunApi<Host[]>(story, "hosts");
  if (!value) return <Pending error={error} />;
  if (value.length === 0) return <p class="empty">This run made no connections.</p>;
  const most = value.reduce((most, host) => Math.max(most, host.sent, host.received), 1);
  const amount = (n: number) => (
    <td class="figure">
      {n > 0 ? bytes(n) : "–"}
      <div class="meter" style={{ width: `${(100 * n) / most}%` }} />
    </td>
  );
  return (
    <section class="view scroll">
      <table class="hosts">
        <thead>
          <tr>
            <th class="grow">Host</th>
            <th class="wide-only">Why</th>
            <th class="wide-only figure">Connections</th>
            <th class="figure">Sent</th>
            <th class="figure">Received</th>
          </tr>
        </thead>
        <tbody>
          {value
            .toSorted((a, b) => b.sent + b.received - a.sent - a.received)
            .map((host) => (
              <tr key={host.name}>
                <td class="grow">
                  <div class="chips">
                    <a class="name" href={to("log", { exact: host.exact })}>
                      {host.name}
                    </a>
                    {host.failed > 0 && <span class="badge medium">{number(host.failed)} failed</span>}
                    {host.unread > 0 && (
                      <a class="badge medium" href={to("log", { op: "unread" })}>
                        {number(host.unread)} not read
                      </a>
                    )}
                  </div>
                  <code class="muted clip">{host.addresses.filter((address) => address !== host.name).join(", ")}</code>
                </td>
                <td class="wide-only">
                  <div class="chips">
                    {host.causes.map((cause) => cause !== "call" && <Why key={cause} story={story} cause={cause} />)}
                    {host.calls.slice(0, 4).map((call) => (
                      <Why key={call} story={story} call={call} />
                    ))}
                    {host.calls.length > 4 && <span class="muted">and more</span>}
                  </div>
                </td>
                <td class="wide-only figure">{number(host.connections)}</td>
                {amount(host.sent)}
                {amount(host.received)}
              </tr>
            ))}
        </tbody>
      </table>
    </section>
  );
}
