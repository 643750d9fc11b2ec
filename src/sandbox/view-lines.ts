import { LOCK_FAMILY } from '../policy/locks.ts';
import { some } from '../policy/text.ts';
import { checkoutShortfalls, type Guarded } from './checkout/lines.ts';
import { ENV, type View } from './view.ts';

/** What the launch line adds about the workspace. */
export function viewSummary(view: View, guarded: Guarded | undefined): string {
  const { hidden = [], held = [], layout } = guarded ?? {};
  const parts = {
    hidden: hidden.map((name) => (name === ENV && view.envFile ? `${name} (${view.envFile} in its place)` : name)),
    held,
    private: view.private,
    mounted: view.listed.map(({ real, writable }) => `${real} (${writable ? 'writable' : 'read-only'})`),
    'history from': layout?.outside ?? [],
  };
  return Object.entries(parts)
    .map(([label, items]) => (items.length > 0 ? `; ${label}: ${some(items)}` : ''))
    .join('');
}

/** What the settings ask for and the sandbox does not have. */
export function viewShortfalls({ envFile, lockFamily }: View, guarded: Guarded): string[] {
  const isUnused = envFile !== undefined && !guarded.hidden.includes(ENV);
  return [
    ...checkoutShortfalls(guarded),
    ...(lockFamily?.state === 'exposed'
      ? [`${LOCK_FAMILY} is not read-only, since it is a link or a special file`]
      : []),
    ...(isUnused ? [`${envFile} is not used, since there is no untracked ${ENV} for it to cover`] : []),
  ];
}

/** Said before every run, since a write that fails there would otherwise be a riddle. */
export function readOnlyWarning({ readOnly }: View): string | undefined {
  if (readOnly.length === 0) return undefined;
  const names = readOnly.map(({ path, why }) => `${path} (${why})`).join(', ');
  const raise = readOnly.some(({ why }) => why === 'too large')
    ? '; to have it copied, raise workspace.snapshotLimit'
    : '';
  return `read-only inside, since lea undo could not restore it: ${names}. To let runs change it for good, have git ignore it and add it to workspace.scratch${raise}`;
}
