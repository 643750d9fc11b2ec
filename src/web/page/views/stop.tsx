import { useId, useRef, useState } from 'preact/hooks';
import { formatStop, STOP_LEVELS, type Stop } from '../../../policy/stops.ts';
import type { Failure } from '../../api.ts';
import { call } from '../client.ts';
import { Button } from '../parts/controls.tsx';
import { useAction } from '../parts/notices.tsx';
import { Problem } from '../parts/text.tsx';

const LEVELS: Record<Stop['level'], { title: string; effect: string }> = {
  'kill-all': { title: 'End every sandbox', effect: 'Nothing starts until you resume. Homes and workspaces stay.' },
  network: { title: 'Cut all traffic', effect: 'Open streams too. Programs keep running.' },
  domain: { title: 'Block a domain', effect: 'With its subdomains, above any allow.' },
  tool: { title: 'Freeze a tool', effect: 'Wherever lea judges commands. A guardrail, not a wall.' },
};

/** `trouble` is why the server may not answer. */
export function StopButton({ trouble }: { trouble: Failure | undefined }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const [level, setLevel] = useState<Stop['level']>('kill-all');
  const [name, setName] = useState('');
  const [failure, setFailure] = useState<Failure>();
  const { act, isBusy } = useAction({ ownsFailure: true });
  const stop: Stop = level === 'domain' || level === 'tool' ? { level, name: name.trim() } : { level };
  function open(): void {
    setLevel('kill-all');
    setFailure(undefined);
    dialog.current?.showModal();
  }
  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    setFailure(undefined);
    const result = await act('Stopping', () => call('estop', stop), `The stop holds: ${formatStop(stop)}.`);
    setFailure(result.failure);
    // Even if it was closed meanwhile, and with the choice that failed.
    if (result.failure) dialog.current?.showModal();
    else dialog.current?.close();
  }
  return (
    <>
      <button type="button" class="stop" aria-haspopup="dialog" onClick={open}>
        Emergency stop
      </button>
      <dialog ref={dialog} aria-labelledby={heading}>
        <form onSubmit={submit}>
          <h2 id={heading}>Emergency stop</h2>
          <fieldset>
            <legend class="muted">It concerns every sandbox, and holds until you lift it.</legend>
            {STOP_LEVELS.map((each) => (
              <label key={each}>
                <input type="radio" name="level" checked={each === level} onChange={() => setLevel(each)} />
                <span>
                  {LEVELS[each].title} <small>{LEVELS[each].effect}</small>
                </span>
              </label>
            ))}
          </fieldset>
          {'name' in stop && (
            <label class="field wide">
              Name
              <input
                required
                spellcheck={false}
                placeholder={level === 'domain' ? 'example.org' : 'git'}
                value={name}
                onInput={({ currentTarget }) => setName(currentTarget.value)}
              />
            </label>
          )}
          <Problem failure={failure ?? (isBusy ? trouble : undefined)} />
          <footer class="buttons">
            <button type="submit" class="danger">
              {isBusy ? 'Stopping…' : 'Stop now'}
            </button>
            <Button onPress={() => dialog.current?.close()}>{isBusy ? 'Close' : 'Cancel'}</Button>
          </footer>
        </form>
      </dialog>
    </>
  );
}
