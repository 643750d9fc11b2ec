import { useState } from 'preact/hooks';
import { formatStop, listStops, type Stop } from '../../../policy/stops.ts';
import { call } from '../client.ts';
import type { Overview } from '../feed.ts';
import { GrantButton } from '../parts/grant-button.tsx';
import { useAction, useNotify } from '../parts/notices.tsx';
import { Code } from '../parts/text.tsx';

const EFFECTS: Record<Stop['level'], string> = {
  'kill-all': 'No sandbox runs or starts.',
  network: 'All traffic is cut.',
  domain: 'It is blocked, with its subdomains.',
  tool: 'It is frozen.',
};
const NO_CODE = { cause: 'Resuming needs a code.', fix: 'Type the one that your authenticator shows.' };

export function HeldStops({ stops }: Pick<Overview, 'stops'>) {
  const [code, setCode] = useState('');
  const { act, isBusy } = useAction();
  const notify = useNotify();
  const held = listStops(stops);
  if (held.length === 0) return null;
  const needsCode = stops.otp === 'enrolled';
  async function resume(chosen: Stop[]): Promise<void> {
    if (needsCode && code.trim() === '') return void notify({ failure: NO_CODE });
    const lifting = () => call('resume', { stops: chosen, code: code.trim() || undefined });
    await act('Resuming', lifting, `Lifted: ${chosen.map(formatStop).join(', ')}.`);
    // A code is good once.
    setCode('');
  }
  return (
    <section class="stops" role="alert" aria-label="Emergency stop">
      <h2>An emergency stop holds</h2>
      {stops.damaged && <p>The stop file is damaged or unreadable, which counts as kill-all. Resuming mends it.</p>}
      {needsCode && (
        <label class="field">
          Code from your authenticator
          <input
            inputMode="numeric"
            autocomplete="one-time-code"
            size={8}
            value={code}
            onInput={({ currentTarget }) => setCode(currentTarget.value)}
            onKeyDown={({ key }) => key === 'Enter' && !isBusy && resume(held)}
          />
        </label>
      )}
      <ul>
        {held.map((stop) => (
          <li key={formatStop(stop)}>
            <span class="what">
              <Code text={formatStop(stop)} /> · {EFFECTS[stop.level]}
            </span>
            <GrantButton label={`Resume ${formatStop(stop)}`} isOff={isBusy} onPress={() => resume([stop])}>
              Resume
            </GrantButton>
          </li>
        ))}
      </ul>
      {held.length > 1 && (
        <GrantButton isOff={isBusy} onPress={() => resume(held)}>
          Resume all
        </GrantButton>
      )}
    </section>
  );
}
