import { useEffect, useId, useRef, useState } from 'preact/hooks';
import type { Intent, Plan } from '../../review/types.ts';
import { call, type Result } from '../client.ts';
import { Button } from '../parts/controls.tsx';
import { GrantButton } from '../parts/grant-button.tsx';
import { useAction } from '../parts/notices.tsx';
import { Problem, Prose } from '../parts/text.tsx';
import { Sections } from './sections.tsx';

const WORDS = {
  apply: { title: 'Apply the task', verb: 'Apply', doing: 'Applying' },
  accept: { title: 'Accept held files', verb: 'Accept', doing: 'Accepting' },
  undo: { title: 'Undo the run', verb: 'Undo', doing: 'Undoing' },
  drop: { title: 'Drop the task', verb: 'Drop', doing: 'Dropping' },
};

interface ConfirmProps {
  intent: Intent;
  onDone(): void;
  onClose(): void;
}

/** Shows what an action would do, and then does it. The plan is asked for once, so it never changes under the reader. */
export function Confirm({ intent, onDone, onClose }: ConfirmProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const [planned, setPlanned] = useState<Result<Plan>>();
  const { act, isBusy } = useAction();
  const { title, verb, doing } = WORDS[intent.action];
  useEffect(() => {
    dialog.current?.showModal();
    void call('reviewPlan', intent).then(setPlanned);
  }, []);
  const plan = planned?.value;
  const id = plan?.id;
  async function perform(plan: string): Promise<void> {
    // The emergency stop must not be behind a dialog meanwhile.
    dialog.current?.close();
    const { failure } = await act(
      doing,
      () => call('reviewConfirm', { plan }),
      ({ text }) => text,
    );
    if (!failure) onDone();
  }
  return (
    <dialog ref={dialog} class="plan" aria-labelledby={heading} onClose={onClose}>
      <h2 id={heading}>{title}</h2>
      <div aria-live="polite" aria-busy={!planned}>
        {!planned && <p class="muted">Looking at what this would do…</p>}
        <Problem failure={planned?.failure} />
        {plan && <Prose text={plan.summary} />}
        {plan?.warnings.map((text) => (
          <p key={text} class="section warn">
            <Prose hasLines text={`Warning: ${text}`} />
          </p>
        ))}
        {plan && <Sections sections={plan.sections} isOpen />}
      </div>
      <footer class="buttons">
        <Button onPress={() => dialog.current?.close()}>{planned && !id ? 'Close' : 'Cancel'}</Button>
        {id && (
          <GrantButton isPrimary isOff={isBusy} onPress={() => perform(id)}>
            {verb}
          </GrantButton>
        )}
      </footer>
    </dialog>
  );
}
