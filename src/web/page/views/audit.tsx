import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { EVENT_RESULTS, EVENT_TYPES } from '../../../protocol/event-words.ts';
import type { LogEvent } from '../../../protocol/events.ts';
import type { Cursor } from '../../../supervision/audit/read.ts';
import { useAddress } from '../address.ts';
import { dayAndClock, subjectOf } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { Button, Choice } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Problem, Prose } from '../parts/text.tsx';

const PAGE = 100;
const TYPING_MS = 250;

/** When a day begins here, or one some days later. Undefined for what is no date. */
function startOf(day: string | undefined, later = 0): number | undefined {
  const date = new Date(`${day}T00:00`);
  return date.setDate(date.getDate() + later) || undefined;
}

export function Audit({ sandboxes }: { sandboxes: string[] }) {
  const { choices, choose } = useAddress();
  const { text, type, result, sandbox, from, to } = choices;
  const filter = { text, type, result, sandbox, since: startOf(from), until: startOf(to, 1) };
  // The trail holds where each older page of one search begins, so that the way back is known.
  const search = JSON.stringify(filter);
  const [paged, setPaged] = useState<{ search: string; trail: Cursor[] }>();
  const trail = paged?.search === search ? paged.trail : [];
  const { value, failure, isBusy, reload } = useQuery('events', { filter, limit: PAGE, before: trail.at(-1) });
  const turn = (next: Cursor[]) => setPaged({ search, trail: next });
  const choice = (field: string, label: string, options: readonly string[]) => (
    <Choice
      label={label}
      any="All"
      value={choices[field] ?? ''}
      options={[...new Set([...options, choices[field] ?? []].flat())]}
      onChoose={(wanted) => choose({ [field]: wanted })}
    />
  );
  const day = (field: string, label: string) => (
    <label class="field">
      {label}
      <input
        type="date"
        value={choices[field] ?? ''}
        onChange={({ currentTarget }) => choose({ [field]: currentTarget.value }, { replace: true })}
      />
    </label>
  );
  const older = value?.older;
  const tools = (
    <>
      <span class="muted">Page {trail.length + 1}</span>
      <Button isOff={isBusy} onPress={() => (trail.length > 0 ? turn(trail.slice(0, -1)) : reload())}>
        {trail.length > 0 ? 'Newer' : 'Refresh'}
      </Button>
      <Button isOff={isBusy || !older} onPress={() => older && turn([...trail, older])}>
        Older
      </Button>
    </>
  );
  return (
    <Panel title="Audit log" tools={tools}>
      <search class="toolbar">
        <Search value={text ?? ''} onSettle={(text) => choose({ text }, { replace: true })} />
        {choice('type', 'Type', EVENT_TYPES)}
        {choice('result', 'Result', EVENT_RESULTS)}
        {choice('sandbox', 'Sandbox', sandboxes)}
        {day('from', 'From')}
        {day('to', 'To')}
      </search>
      <Problem failure={failure} />
      {value && value.events.length > 0 && <Events events={value.events} isBusy={isBusy} />}
      {isBusy && !value?.events.length && <Empty>Searching…</Empty>}
      {!isBusy && value?.events.length === 0 && (
        <Empty>
          {Object.values(filter).some(Boolean) ? 'No event matches.' : 'Nothing has been recorded yet.'} In a terminal,
          the log is <kbd>lea audit</kbd>
        </Empty>
      )}
    </Panel>
  );
}

function Search({ value, onSettle }: { value: string; onSettle(text: string): void }) {
  const [typed, setTyped] = useState(value);
  // The address changes by itself too, as with the browser's Back.
  useLayoutEffect(() => setTyped(value), [value]);
  useEffect(() => {
    const timer = setTimeout(() => typed !== value && onSettle(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, value]);
  return (
    <label class="field wide">
      Search
      <input
        type="search"
        maxLength={200}
        value={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
    </label>
  );
}

function Events({ events, isBusy }: { events: LogEvent[]; isBusy: boolean }) {
  return (
    <table class="events" aria-busy={isBusy}>
      <thead>
        <tr>
          {['Time', 'Result', 'Type', 'What', 'Sandbox'].map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {events.map((event, at) => (
          <tr key={at}>
            <td class="muted">
              <time dateTime={event.time}>{dayAndClock(event.time)}</time>
            </td>
            <td>
              <Badge word={event.result} />
            </td>
            <td>
              <Prose text={event.type} />
            </td>
            <td class="what">
              <Code text={subjectOf(event)} />{' '}
              <span class="muted">
                ·{' '}
                <Prose text={event.reason ?? (event.exitCode === undefined ? event.rule : `code ${event.exitCode}`)} />
              </span>
            </td>
            <td class="muted">
              <Prose text={event.sandbox} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
