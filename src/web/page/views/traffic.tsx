import { useState } from 'preact/hooks';
import { plainText } from '../../../policy/text.ts';
import { call } from '../client.ts';
import type { Overview } from '../feed.ts';
import { moment, subjectOf, whole } from '../format.ts';
import { useHeld } from '../hooks.ts';
import { GrantButton } from '../parts/grant-button.tsx';
import { useAction } from '../parts/notices.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Prose } from '../parts/text.tsx';
import type { TrafficRow } from '../traffic-rows.ts';

interface TrafficProps {
  rows: TrafficRow[];
  skipped: boolean | undefined;
  sandboxes: Overview['sandboxes'];
}

export function Traffic({ rows, skipped, sandboxes }: TrafficProps) {
  const [onlyRefused, setOnlyRefused] = useState(false);
  const wanted = rows.filter(({ event }) => !onlyRefused || event.result === 'refused');
  const { shown, isHeld, area } = useHeld(wanted);
  const tools = (
    <>
      {isHeld && <span class="paused">Paused{wanted[0] !== shown[0] && ', with more to show'}</span>}
      <label class="field">
        <input type="checkbox" checked={onlyRefused} onChange={() => setOnlyRefused(!onlyRefused)} /> Refused only
      </label>
    </>
  );
  return (
    <Panel title="Traffic" tools={tools}>
      <ul class="rows traffic" {...area}>
        {shown.map((row) => (
          <Row key={row.key} row={row} workspace={sandboxes.find(({ id }) => id === row.event.sandbox)?.workspace} />
        ))}
      </ul>
      {shown.length === 0 && (
        <Empty>
          Nothing {onlyRefused ? 'refused ' : ''}lately. To see a refusal, run <kbd>lea run curl example.org</kbd>
        </Empty>
      )}
      {skipped && <p class="note">Some events came too fast to show. The audit log has them all.</p>}
    </Panel>
  );
}

function Row({ row: { event, count }, workspace }: { row: TrafficRow; workspace: string | undefined }) {
  const { time, sandbox, type, result, reason, fix, allowable: entry } = event;
  const { act, isBusy } = useAction();
  // Should it be refused again, the button comes back.
  const [curedTime, setCuredTime] = useState('');
  const isCured = curedTime === time;
  async function allow(entry: string): Promise<void> {
    if (
      (await act(`Allowing ${entry}`, () => call('allow', { sandbox, entry }), `Allowed ${entry} in ${workspace}.`))
        .value
    )
      setCuredTime(time);
  }
  return (
    <li>
      <Badge word={result} />
      <div class="what">
        <Code text={subjectOf(event)} most={400} /> {count > 1 && <span class="muted">×{whole(count)}</span>}
        <small>
          <time dateTime={time}>{moment(time)}</time> · {plainText(sandbox)}
          {type !== 'egress' && ` · ${plainText(type)}`}
          {reason && <Prose text={` · ${reason}`} />}
        </small>
        {entry && workspace && (
          <small>
            Allow saves <Code text={entry} /> {entry.includes(' ') ? 'as a rule' : 'and its subdomains'} for{' '}
            <Code text={workspace} />
          </small>
        )}
        {!entry && fix && (
          <small>
            To change that: <Code text={fix} />
          </small>
        )}
      </div>
      {entry && workspace && (
        <GrantButton
          label={`${isCured ? 'Saved' : 'Allow'} ${plainText(entry)}`}
          isOff={isBusy || isCured}
          onPress={() => allow(entry)}
        >
          {isCured ? 'Saved' : 'Allow'}
        </GrantButton>
      )}
    </li>
  );
}
