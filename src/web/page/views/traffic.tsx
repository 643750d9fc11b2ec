import { plainText } from '../../../policy/text.ts';
import type { ShownRow } from '../../traffic.ts';
import { useAddress } from '../address.ts';
import { call } from '../client.ts';
import type { Feed, Overview } from '../feed.ts';
import { moment, subjectOf, whole } from '../format.ts';
import { useHeld } from '../hooks.ts';
import { usePages } from '../parts/controls.tsx';
import { GrantButton } from '../parts/grant-button.tsx';
import { useAction } from '../parts/notices.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Prose } from '../parts/text.tsx';

const PAGE = 100;

export function Traffic({ traffic, sandboxes }: Pick<Overview, 'sandboxes'> & { traffic: Feed['traffic'] }) {
  const { rows = [], isLoading = true, isCut = false, problems = [] } = traffic ?? {};
  const { choices, choose } = useAddress();
  const onlyRefused = choices.traffic === 'refused';
  const wanted = rows.filter(({ event }) => !onlyRefused || event.result === 'refused');
  const { page, pager } = usePages(wanted, PAGE, 'Rows');
  // A row that stands still goes on saying what the rules are now.
  const { shown, isHeld, area } = useHeld(page, (held) =>
    held.map((row) => {
      const now = rows.find(({ key }) => key === row.key)?.now;
      return now ? { ...row, now } : row;
    }),
  );
  const hasMore = page[0]?.key !== shown[0]?.key || page[0]?.count !== shown[0]?.count;
  const tools = (
    <>
      <span class="paused">{isHeld && `Paused${hasMore ? ', with more to show' : ''}`}</span>
      <label class="field">
        <input
          type="checkbox"
          checked={onlyRefused}
          onChange={() => choose({ traffic: onlyRefused ? undefined : 'refused' })}
        />{' '}
        Refused only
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
      {isLoading && <Empty>Reading the logs…</Empty>}
      {!isLoading && shown.length + problems.length === 0 && (
        <Empty>
          Nothing {onlyRefused ? 'refused ' : ''}in the last day. To see a refusal, run{' '}
          <kbd>lea run curl example.org</kbd>
        </Empty>
      )}
      {pager}
      {problems.map((problem) => (
        <p key={problem} class="note">
          <Prose hasLines text={problem} />
        </p>
      ))}
      {isCut && (
        <p class="note">
          There was too much to list and count here. The audit log has it all, and <kbd>lea egress denied</kbd> every
          refusal.
        </p>
      )}
    </Panel>
  );
}

function Row({ row, workspace }: { row: ShownRow; workspace: string | undefined }) {
  const { event, count, hasOtherPaths, now } = row;
  const { time, sandbox, type, result, reason } = event;
  const { act, isBusy } = useAction();
  const standing = typeof now === 'object' ? now : undefined;
  const refusal = standing?.allowed === false ? standing : undefined;
  const entry = workspace && refusal?.entry;
  const allow = () =>
    entry && act(`Allowing ${entry}`, () => call('allow', { sandbox, entry }), `Allowed ${entry} in ${workspace}.`);
  return (
    <li>
      <Badge word={result} />
      <div class="what">
        <Code text={subjectOf(event)} most={400} />{' '}
        {count > 1 && <span class="muted">{`${hasOtherPaths ? 'and other paths ' : ''}×${whole(count)}`}</span>}
        <small>
          <time dateTime={time}>{moment(time)}</time> · {plainText(sandbox)}
          {type !== 'egress' && ` · ${plainText(type)}`}
          {reason && <Prose text={` · ${reason}`} />}
        </small>
        {typeof now === 'string' && (
          <small>
            <Prose hasLines text={now} />
          </small>
        )}
        {refusal && refusal.reason !== reason && (
          <small>
            <Prose text={`Now: ${refusal.reason}`} />
          </small>
        )}
        {standing?.allowed && <small>The rules allow it now.</small>}
        {entry && (
          <small>
            Allow saves {entry.includes(' ') && 'only '}
            <Code text={entry} /> {!entry.includes(' ') && 'and its subdomains '}for <Code text={workspace} /> and its
            tasks
          </small>
        )}
        {!entry && refusal?.fix && (
          <small>
            To change that: <Code text={refusal.fix} />
          </small>
        )}
      </div>
      {/* It stays once it has done its work, and so does the keyboard's focus. */}
      {(entry || standing?.allowed) && (
        <GrantButton label={entry ? `Allow ${plainText(entry)}` : 'Allowed'} isOff={isBusy || !entry} onPress={allow}>
          {entry ? 'Allow' : 'Allowed'}
        </GrantButton>
      )}
    </li>
  );
}
