import { LOCK_FAMILY } from '../policy/locks.ts';
import { ENV, type View } from './view.ts';

const WHY_EXPOSED = {
  tracked: 'git tracks it',
  link: 'it is reached through a link; put the path that it leads to in workspace.hide',
  directory: 'it is a directory; put its files in workspace.hide',
};

/** What the launch line adds about the workspace. */
export function viewSummary(view: View): string {
  const parts = {
    hidden: view.hidden.map((name) => (name === ENV && view.envFile ? `${name} (${view.envFile} in its place)` : name)),
    private: view.private,
    mounted: view.listed.map(({ real, writable }) => `${real} (${writable ? 'writable' : 'read-only'})`),
  };
  return Object.entries(parts)
    .map(([label, items]) => (items.length > 0 ? `; ${label}: ${items.join(', ')}` : ''))
    .join('');
}

/** What the settings ask for and the sandbox does not have. */
export function viewShortfalls({ exposed, hidden, envFile, lockFamily }: View): string[] {
  // A directory of that name is a Python environment.
  const lines = exposed
    .filter(({ name, why }) => !(name === ENV && why === 'directory'))
    .map(({ name, why }) => `${name} is not hidden, since ${WHY_EXPOSED[why]}`);
  const isUnused = envFile !== undefined && !hidden.includes(ENV);
  return [
    ...lines,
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
