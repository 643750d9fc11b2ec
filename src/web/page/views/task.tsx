import { describeState } from '../../../policy/task-words.ts';
import { plainText, some } from '../../../policy/text.ts';
import { WISHES } from '../../../policy/verdict.ts';
import type { Approval } from '../../../supervision/approvals/waiting.ts';
import type { TaskRow } from '../../api.ts';
import { hrefOf } from '../address.ts';
import { call } from '../client.ts';
import { counted, moment, whole } from '../format.ts';
import { GrantButton } from '../parts/grant-button.tsx';
import { useAction } from '../parts/notices.tsx';
import { Code, Prose } from '../parts/text.tsx';
import { needsUser } from '../task-order.ts';

const TONES: Partial<Record<TaskRow['state'], string>> = {
  waiting: 'warn',
  unknown: 'warn',
  working: 'busy',
  done: 'good',
  failed: 'bad',
};

interface TaskProps {
  row: TaskRow;
  approvals: Approval[];
  /** It has been dropped, and stays only to keep the others in their places. */
  isGone: boolean;
}

export function Task({ row, approvals, isGone }: TaskProps) {
  const { name, workspace, sandbox, state, run, program, place, isOnCluster, created, tokens } = row;
  const { act, isBusy } = useAction();
  const isGoing = !isGone && run !== null && ['queued', 'working', 'waiting'].includes(state);
  const end = () => run && act(`Ending the run of ${name}`, () => call('endRun', { run }), `Ended the run of ${name}.`);
  const where = place && `${isOnCluster ? 'on the cluster' : 'here, on'} ${place}`;
  return (
    <li class={isGone ? 'task gone' : needsUser(row) ? 'task needy' : 'task'} aria-label={plainText(name)}>
      <header>
        <h3>{plainText(name)}</h3>
        <span class={`badge ${isGone ? '' : (TONES[state] ?? '')}`}>{isGone ? 'dropped' : describeState(row)}</span>
        <div class="actions">
          <a href={hrefOf('changes', { sandbox })} aria-label={`Changes of ${name}`}>
            Changes
          </a>
          {run && (
            <a href={hrefOf('terminal', { run })} aria-label={`Terminal of ${name}`}>
              Terminal
            </a>
          )}
          <GrantButton label={`End the run of ${name}`} isOff={isBusy || !isGoing} onPress={end}>
            End run
          </GrantButton>
        </div>
      </header>
      <div class="facts">
        <small title={plainText(workspace)}>
          <Prose text={[workspace.split('/').at(-1), program, where, moment(created)].filter(Boolean).join(' · ')} />
        </small>
        <p>
          <Changes row={row} /> · {tokens === null ? 'tokens unknown' : counted(tokens, 'token')}
        </p>
        <Needs row={row} approvals={approvals} />
      </div>
      <div class="output">
        {row.output.length === 0 && <span>{state === 'queued' ? 'It waits for its turn.' : 'No output to show.'}</span>}
        {row.output.map((line) => (
          <Code key={line} text={line} />
        ))}
      </div>
    </li>
  );
}

function Changes({ row: { changes, isCounted, problem, unreached } }: { row: TaskRow }) {
  if (!changes) return <span class="muted">{problem || unreached ? 'Changes unknown' : 'Counting changes…'}</span>;
  if (changes.files === 0) return <>{isCounted ? 'Nothing to apply' : 'No changes seen yet'}</>;
  return (
    <>
      {counted(changes.files, 'file')} <span class="added">+{whole(changes.added)}</span>{' '}
      <span class="removed">−{whole(changes.removed)}</span>
      {!isCounted && ' so far'}
    </>
  );
}

function Needs({ row, approvals }: Omit<TaskProps, 'isGone'>) {
  const { isAtPrompt, changes, held, problem, unreached } = row;
  const conflicts = changes?.conflicts ?? [];
  return (
    <ul class="needs">
      {unreached && (
        <li class="fault">
          <Prose text={`Not reached, so this row may be old. ${unreached.cause} ${unreached.fix}`} />
        </li>
      )}
      {problem && (
        <li class="fault">
          <Prose text={`${problem.cause} ${problem.fix}`} />
        </li>
      )}
      {approvals.map(({ id, kind, subject }) => (
        <li key={id}>
          Asks to {WISHES[kind]}: <Code text={subject} most={80} />
        </li>
      ))}
      {isAtPrompt && approvals.length === 0 && <li>At its prompt. Answer it in its terminal.</li>}
      {conflicts.length > 0 && (
        <li>
          Conflicts with your edits in <Code text={some(conflicts, 2)} />
        </li>
      )}
      {held.length > 0 && (
        <li>
          Held until you accept: <Code text={some(held, 2)} />
        </li>
      )}
    </ul>
  );
}
