import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { digest } from '../../system/digest.ts';
import type { Integration } from '../integrations.ts';

/** Where each kind of command is marked as done: the home lasts, and the other is emptied when the sandbox stops. */
const MARKS = { once: `${INSIDE.home}/.local/state/lea/setup`, atStart: `${INSIDE.run}/setup` };

/** The `setup` commands, which the guest's `setup.pl` runs before a run's own. */
export const setup: Integration = {
  async prepare({ report }, { resolved: { settings } }) {
    const { once, atStart } = settings.setup;
    // They may start scripts that the agent has changed, and no hook would judge those.
    if (settings.autonomy !== 'full' && once.length + atStart.length > 0)
      report.note(`under autonomy: ${settings.autonomy}, the setup commands do not run`);
    return undefined;
  },

  variables(_caller, { place, resolved: { settings } }): Environment {
    const steps = (['once', 'atStart'] as const).flatMap((kind) =>
      settings.setup[kind].map((command) => ({ command, mark: `${MARKS[kind]}/${digest(place.workspace, command)}` })),
    );
    if (steps.length === 0 || settings.autonomy !== 'full') return {};
    return {
      LEA_SETUP: steps.map(({ command }) => Buffer.from(command).toString('hex')).join(' '),
      LEA_SETUP_MARKS: steps.map(({ mark }) => mark).join(' '),
    };
  },
};
