import { useEffect } from 'preact/hooks';
import type { DailyUsage } from '../../../supervision/usage.ts';
import { useAddress } from '../address.ts';
import { compact, whole } from '../format.ts';
import { useNow, useQuery } from '../hooks.ts';
import { Choice } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Empty, Problem } from '../parts/text.tsx';

const DAYS = 14;
const REFRESH_MS = 5_000;
const PLOT = { top: 20, bottom: 130, height: 150 };

const todayOf = ({ days }: DailyUsage) => days.at(-1)?.tokens ?? 0;
const isSpent = ({ tokens, budget }: { tokens: number; budget: number | null }) => budget !== null && tokens >= budget;

/** A budget belongs to one sandbox, so the chart shows one: at first the busiest today. */
export function Tokens({ sandboxes }: { sandboxes: string[] }) {
  const { value, failure } = useQuery('usage', { days: DAYS }, [sandboxes, useNow(REFRESH_MS)]);
  const { choices, choose } = useAddress();
  const problems = value?.filter((row) => 'cause' in row) ?? [];
  const used = value?.filter((row) => 'days' in row).filter(({ days }) => days.some(({ tokens }) => tokens > 0)) ?? [];
  const usage =
    used.find(({ sandbox }) => sandbox === choices.tokens) ?? used.toSorted((a, b) => todayOf(b) - todayOf(a))[0];
  useEffect(() => {
    if (usage && !choices.tokens) choose({ tokens: usage.sandbox }, { replace: true });
  }, [usage?.sandbox, choices.tokens]);
  const options = used.map(({ sandbox }) => sandbox);
  const tools = usage && (
    <Choice label="Sandbox" value={usage.sandbox} options={options} onChoose={(tokens) => choose({ tokens })} />
  );
  return (
    <Panel title="Tokens" tools={tools}>
      <Problem failure={failure} />
      {problems.map(({ sandbox, cause, fix }) => (
        <Problem key={sandbox} failure={{ cause: `${sandbox}: ${cause}`, fix }} />
      ))}
      {usage && <Chart usage={usage} />}
      {!value && !failure && <Empty>Counting…</Empty>}
      {value && !usage && problems.length === 0 && (
        <Empty>
          No tokens in {DAYS} days. lea counts the calls that use a key it holds: <kbd>lea key set anthropic</kbd>
        </Empty>
      )}
    </Panel>
  );
}

function Chart({ usage }: { usage: DailyUsage }) {
  const { days, setting } = usage;
  const budget = days.at(-1)?.budget ?? null;
  const peak = Math.max(...days.map(({ tokens }) => tokens));
  const y = (tokens: number) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * tokens) / Math.max(peak, budget ?? 0);
  const x = (day: number) => `${(100 * day) / days.length}%`;
  return (
    <figure class="chart">
      <figcaption>
        <strong>{whole(todayOf(usage))}</strong> today
        {budget === null ? ', with no budget set' : ` of ${whole(budget)}`}
        {isSpent({ tokens: todayOf(usage), budget }) && ': the budget is spent'}
        {setting !== budget &&
          `. Once its runs have ended, it will have ${setting === null ? 'no budget' : whole(setting)}.`}
      </figcaption>
      <svg width="100%" height={PLOT.height} role="img" aria-label="Tokens by day. The table below has the figures.">
        {days.map(({ day, tokens, budget }, at) => (
          <rect
            key={day}
            class={isSpent({ tokens, budget }) ? 'spent' : undefined}
            x={x(at + 0.15)}
            width={x(0.7)}
            y={y(tokens)}
            height={PLOT.bottom - y(tokens)}
            rx="2"
          >
            <title>{`${day}: ${whole(tokens)}`}</title>
          </rect>
        ))}
        <line x2="100%" y1={PLOT.bottom} y2={PLOT.bottom} />
        <line class="mark" x2="100%" y1={y(budget ?? peak)} y2={y(budget ?? peak)} />
        <text
          y={y(budget ?? peak) - 6}
        >{`${budget === null ? 'Peak' : "Today's budget"} ${compact(budget ?? peak)}`}</text>
        <text y={PLOT.height - 3}>{days[0]?.day}</text>
        <text class="end" x="100%" y={PLOT.height - 3}>
          Today (UTC)
        </text>
      </svg>
      <details>
        <summary>As a table</summary>
        <table>
          <thead>
            <tr>
              <th>Day (UTC)</th>
              <th>Tokens</th>
              <th>Budget</th>
            </tr>
          </thead>
          <tbody>
            {days.toReversed().map(({ day, tokens, budget }) => (
              <tr key={day}>
                <td>{day}</td>
                <td>{whole(tokens)}</td>
                <td>{budget !== null && whole(budget) + (isSpent({ tokens, budget }) ? ', spent' : '')}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </details>
    </figure>
  );
}
