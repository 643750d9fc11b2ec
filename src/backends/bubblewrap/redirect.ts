import { INSIDE } from '../../policy/inside.ts';
import { REDIRECTED_ADDRESS, redirectionOf } from '../../protocol/redirection.ts';
import { installed } from '../../system/installation.ts';
import { isAlive, type ProcessIdentity } from '../../system/processes.ts';
import { startOnHost } from '../script.ts';

/** Makes the address to which names resolve lead to the guest, in the sandbox that has this init. Gives why it could not. */
export async function redirectToGuest(init: ProcessIdentity): Promise<string | undefined> {
  const args = [String(init.pid), REDIRECTED_ADDRESS, redirectionOf(0), String(INSIDE.proxyPort)];
  const script = startOnHost(installed('dist/redirect.pl'), args);
  try {
    // Once the script holds the network, a living init shows that it was not that of a later process with the same id.
    const holds = (await script.ask([])) === 'taken' && isAlive(init);
    if (holds && (await script.ask(['go'])) === 'redirected') return undefined;
    return (await script.output()).trim() || 'no answer came';
  } finally {
    script.close();
  }
}
