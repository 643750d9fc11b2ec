const FILLERS = new Set('a an and for in it of on please the to with'.split(' '));
const NAME = { words: 3, characters: 40 };

/** Lists of tasks put the states in this order. */
export const STATE_ORDER = ['waiting', 'unknown', 'working', 'queued', 'failed', 'done', 'new'];

/** A task's state, as every list of tasks words it. */
export function describeState(task: { state: string; exitCode: number | null; endedBy?: 'estop' }): string {
  const { state, exitCode, endedBy } = task;
  if (endedBy) return 'failed (emergency stop)';
  if (state === 'waiting') return 'waiting for you';
  return state === 'failed' && exitCode ? `failed (${exitCode})` : state;
}

/** A name from a prompt's first words, which none of `taken` has. */
export function suggestName(prompt: string, taken: string[]): string {
  const unaccented = prompt.normalize('NFKD').replace(/[\p{M}'\u2019]/gu, '');
  const words = (unaccented.toLowerCase().match(/[a-z0-9]+/g) ?? []).filter((word) => !FILLERS.has(word));
  const stem = words.slice(0, NAME.words).join('-').slice(0, NAME.characters).replace(/-$/, '') || 'task';
  let name = stem;
  for (let count = 2; taken.includes(name); count++) name = `${stem}-${count}`;
  return name;
}
