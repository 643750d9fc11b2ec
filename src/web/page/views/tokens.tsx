import { useState } from 'preact/hooks';
import type { DailyUsage } from '../../../supervision/usage.ts';
import { compact, whole } from '../format.ts';
import { useNow, useQuery } from '../hooks.ts';
import { Choice } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Empty, Problem } from '../parts/text.tsx';

const DAYS = 14;
const REFRESH_MS = 5_000;
const PLOT = { top: 20, bottom: 130, height: 150 };

const todayOf = ({ days }: DailyUsage) => days.at(-1)?.tokens ?? 0;

/** A budget belongs to one sandbox, so the chart shows one: the busiest today, until another is chosen. */
export function Tokens({ sandboxes }: { sandboxes: string[] }) {
  const { value = [], failure } = useQuery('usage', { days: DAYS }, [sandboxes, useNow(REFRESH_MS)]);
  const [chosen, choose] = useState('');
  const used = value.filter(({ days }) => days.some(({ tokens }) => tokens > 0));
  const usage = used.find(({ sandbox }) => sandbox === chosen) ?? used.toSorted((a, b) => todayOf(b) - todayOf(a))[0];
  const options = used.map(({ sandbox }) => sandbox);
  const tools = usage && <Choice label="Sandbox" value={usage.sandbox} options={options} onChoose={choose} />;
  return (
    <Panel title="Tokens" tools={tools}>
      <Problem failure={failure} />
      {usage && <Chart usage={usage} />}
      {!usage && !failure && (
        <Empty>
          No tokens in {DAYS} days. lea counts the calls that use a key it holds: <kbd>lea key set anthropic</kbd>
        </Empty>
      )}
    </Panel>
  );
}

function Chart({ usage }: { usage: DailyUsage }) {
  const { days, budget } = usage;
  const peak = Math.max(...days.map(({ tokens }) => tokens));
  const y = (tokens: number) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * tokens) / Math.max(peak, budget ?? 0);
  const x = (day: number) => `${(100 * day) / days.length}%`;
  const isSpent = (tokens: number) => budget !== null && tokens >= budget;
  return (
    <figure class="chart">
      <figcaption>
        <strong>{whole(todayOf(usage))}</strong> today
        {budget === null ? ', with no budget set' : ` of ${whole(budget)}`}
        {isSpent(todayOf(usage)) && ': the budget is spent'}
      </figcaption>
      <svg width="100%" height={PLOT.height} role="img" aria-label="Tokens by day. The table below has the figures.">
        {days.map(({ day, tokens }, at) => (
          <rect
            key={day}
            class={isSpent(tokens) ? 'spent' : undefined}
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
        <text y={y(budget ?? peak) - 6}>{`${budget === null ? 'Peak' : 'Budget'} ${compact(budget ?? peak)}`}</text>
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
            </tr>
          </thead>
          <tbody>
            {days.toReversed().map(({ day, tokens }) => (
              <tr key={day}>
                <td>{day}</td>
                <td>{whole(tokens) + (isSpent(tokens) ? ' (budget spent)' : '')}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </details>
    </figure>
  );
}
