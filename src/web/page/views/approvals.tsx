import { useState } from 'preact/hooks';
import { WISHES } from '../../../policy/verdict.ts';
import type { Reply } from '../../../supervision/approvals/answer.ts';
import type { Approval } from '../../../supervision/approvals/waiting.ts';
import { call } from '../client.ts';
import { useHeld, useNow } from '../hooks.ts';
import { Button } from '../parts/controls.tsx';
import { GrantButton } from '../parts/grant-button.tsx';
import { useAction } from '../parts/notices.tsx';
import { Code } from '../parts/text.tsx';

const OUTCOMES: Record<Reply, string> = { approve: 'Approved', always: 'Approved and saved', reject: 'Rejected' };
const MOST_KEPT = 100;

const APPROVING = {
  host: 'opens it and its subdomains until the sandbox stops',
  request: 'passes that method and path until the sandbox stops',
  command: 'runs it once',
};

export function Approvals({ approvals }: { approvals: Approval[] }) {
  // A question that has gone keeps its place, and new ones join at the end.
  const { shown, area } = useHeld(approvals, (held) =>
    held.length > MOST_KEPT ? approvals : [...new Map([...held, ...approvals].map((one) => [one.id, one])).values()],
  );
  return (
    <section class="approvals" aria-label="Waiting for you" aria-live="polite" {...area}>
      {shown.map((approval) => (
        <Question key={approval.id} approval={approval} isListed={approvals.some(({ id }) => id === approval.id)} />
      ))}
    </section>
  );
}

function Question({ approval, isListed }: { approval: Approval; isListed: boolean }) {
  const { id, kind, subject, entries, sandbox, workspace } = approval;
  const { act, isBusy } = useAction();
  const [outcome, setOutcome] = useState<string>();
  const isWaiting = isListed && !outcome;
  const isOff = isBusy || !isWaiting;
  async function answer(reply: Reply): Promise<void> {
    const text = `${OUTCOMES[reply]}: ${subject.replaceAll('\n', ' ').slice(0, 200)}`;
    if ((await act('Answering', () => call('answer', { id, reply }), text)).value) setOutcome(OUTCOMES[reply]);
  }
  return (
    <article class={isWaiting ? 'question' : 'question settled'}>
      <header>
        <h2>
          <Code text={sandbox} /> asks to {WISHES[kind]}
        </h2>
        {isWaiting ? <TimeLeft approval={approval} /> : <strong class="left">{outcome ?? 'No longer waiting'}</strong>}
      </header>
      <p class="subject">
        <Code text={subject} most={Number.POSITIVE_INFINITY} />
      </p>
      <footer>
        <GrantButton isPrimary isOff={isOff} onPress={() => answer('approve')}>
          Approve
        </GrantButton>
        <GrantButton isOff={isOff} onPress={() => answer('always')}>
          Always
        </GrantButton>
        <Button isOff={isOff} onPress={() => answer('reject')}>
          Reject
        </Button>
        <p class="muted">
          Approve {APPROVING[kind]}. Always saves <Code text={entries.join(', ')} most={Number.POSITIVE_INFINITY} /> for{' '}
          <Code text={workspace} />.
        </p>
      </footer>
    </article>
  );
}

function TimeLeft({ approval: { asked, expires } }: { approval: Approval }) {
  const secondsFrom = (time: number) => Math.max(0, Math.round((Date.parse(expires) - time) / 1000));
  const left = secondsFrom(useNow(1_000));
  return (
    <strong class="left" role="timer" aria-live="off">
      <progress aria-hidden="true" value={left} max={secondsFrom(Date.parse(asked))} /> {left} s left
    </strong>
  );
}
