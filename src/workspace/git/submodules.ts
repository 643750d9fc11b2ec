import { join, relative } from 'node:path';
import { lineage, nameOf, parentOf } from '../../system/names.ts';
import { emptyBase, writeBase } from './base.ts';
import { writeIndexBase } from './carry-index.ts';
import { claimedRoot, PLAIN_NAME, UNBORN } from './checkouts.ts';
import { formatSettings, parseSettings, settingsOf } from './config-text.ts';
import type { GitFiles } from './files.ts';
import { modulesIn } from './modules.ts';
import { isId } from './ref-files.ts';
import type { Checkout, Repository } from './repository.ts';
import { formatSettingsFor, type Sides, stateOf } from './sides.ts';

/** No helper, no option and no password: https, ssh in either spelling, or a path. */
const PLAIN_URL =
  /^(https:\/\/\w[\w.-]*(:\d+)?\/|ssh:\/\/(\w[\w.-]*@)?\w[\w.-]*(:\d+)?\/|(\w[\w.-]*@)?\w[\w.-]*:(?![:/-])|\.{0,2}\/)[\w./~+%-]*$/;

export interface Found {
  isKnown(common: string): boolean;
  /** Called before the host's side is made, so that a crash cannot leave one that nobody carries. */
  adopt(repository: Repository): void;
  say(message: string): void;
}

/** A submodule that only one side has would make `git status` fail on the other, whose `.git` file leads nowhere. */
export function alignSubmodules(sides: Sides, checkouts: Checkout[], found: Found): void {
  const { host, own } = sides;
  for (const { entry } of checkouts) {
    for (const path of modulesIn(own, entry).filter((name) => !host.kind(name)))
      makeHostSide(sides, entry, path, found);
    for (const path of modulesIn(host, entry)) {
      if (found.isKnown(join(host.path, path)) || nameOf(path).startsWith('.lea-')) continue;
      if (!own.kind(path)) makeEmpty(own, path, formatSettingsFor(sides.idBytes));
      found.say(`The submodule in ${path} is new. git in the sandbox has its history from the next start.`);
    }
  }
}

function makeHostSide(sides: Sides, entry: string, path: string, found: Found): void {
  const { host, options } = sides;
  const [own, common] = [sides.own.at(path), join(host.path, path)];
  const steps = lineage(path).filter((step) => step.length > entry.length);
  // Within another's git directory, its files could pass for that one's hooks or refs.
  const isSafe = steps.every(
    (step) => PLAIN_NAME.test(nameOf(step)) && nameOf(step) !== 'HEAD' && !host.kind(`${step}/HEAD`),
  );
  const root = isSafe ? claimedRoot(options, own, common) : undefined;
  if (!root) return;
  const settings = parseSettings(own.text('config') ?? '');
  const idBytes = settings.get('extensions.objectformat')?.at(-1) === 'sha256' ? 32 : 20;
  const url = settings.get('remote.origin.url')?.at(-1) ?? '';
  const origin: [string, string][] = [
    ['remote.origin.url', url],
    ['remote.origin.fetch', '+refs/heads/*:refs/remotes/origin/*'],
  ];

  const state = stateOf(options, common);
  writeBase(state, { ...emptyBase(), refs: new Map([['HEAD', UNBORN]]) });
  writeIndexBase({ ...sides, state, idBytes }, '', []);
  found.adopt({ common, checkouts: [{ entry: '', root }], objects: [], withLfs: [], withAlternates: [] });
  const draft = `${parentOf(path)}/.lea-${sides.tag}`;
  if (host.kind(draft)) host.remove(draft);
  makeEmpty(host, draft, [
    ...formatSettingsFor(idBytes),
    ['core.bare', 'false'],
    ['core.worktree', relative(common, root)],
    ...(PLAIN_URL.test(url) ? origin : []),
  ]);
  // A repository that starts from nothing has no history that this could cut off.
  const shallow = own.text('shallow');
  if (shallow?.trimEnd().split('\n').every(isId)) host.write(`${draft}/shallow`, shallow);
  host.rename(draft, nameOf(path));
}

function makeEmpty(files: GitFiles, path: string, settings: [string, string][]): void {
  for (const name of ['objects', 'refs']) files.makeDirectory(`${path}/${name}`);
  files.write(`${path}/config`, formatSettings(settingsOf(settings)));
  files.write(`${path}/HEAD`, `${UNBORN}\n`);
}
