import modelDomains from '../../config/model-domains.json' with { type: 'json' };
import { isNarrowed } from '../policy/egress.ts';
import { coversPort, type Entry, EVERY_NAME, formatEntry } from '../policy/entries.ts';
import { isUnder } from '../policy/hosts.ts';
import { formatRule, READ } from '../policy/request-rules.ts';
import type { EgressRule } from '../policy/rules.ts';
import { addEntries, type Listed, type Scope, withdrawEntries } from './list-edits.ts';
import { entriesInForce, indexByHost } from './list-views.ts';
import { type ListName, presetRules, toRules } from './lists.ts';
import type { SavedLists } from './saved-lists.ts';

// What a change of the lists means for `egress.rules`, and for the hosts that are read-only. No I/O.

/** Takes out the rules that narrow the hosts which are to be opened for writing. */
export function liftRules(saved: SavedLists, opened: Listed[], scope: Scope): SavedLists {
  const hosts = new Set(opened.map(({ entry }) => entry));
  if (hosts.size === 0) return saved;
  const views = [
    { place: scope.here },
    ...(scope.here ? [] : saved.sections.map(({ directory }) => ({ place: { workspace: directory } }))),
    ...scope.running,
  ];
  const rules = toRules(
    'rules',
    views.flatMap((view) => entriesInForce(saved, 'rules', view)),
    '',
  );
  const entries = [...new Set(rules.filter((rule) => hosts.has(formatEntry(rule))).map(formatRule))];
  return withdrawEntries(saved, { list: 'rules', entries }, scope);
}

/** Takes rules out. A host of the user's own that the last of them narrowed stays read-only, and is not opened. */
export function removeRules(before: SavedLists, entries: string[], scope: Scope): SavedLists {
  const saved = withdrawEntries(before, { list: 'rules', entries }, scope);
  const [was, is] = [isOpenIn(before, scope), isOpenIn(saved, scope)];
  const opened = toRules('rules', entries, '').filter((rule) => is(rule) && !was(rule));
  return addEntries(saved, { list: 'rules', entries: opened.map((rule) => `${READ} ${formatEntry(rule)}`) }, scope);
}

/** What the user may not expect of entries that have been added. */
export function sideEffects(before: SavedLists, after: SavedLists, items: Listed[], scope: Scope): string[] {
  const [was, is] = [isOpenIn(before, scope), isOpenIn(after, scope)];
  const inForce = (list: ListName) => toRules(list, entriesInForce(after, list, { place: scope.here }), '');
  const presetsNear = indexByHost([
    ...inForce('allow').filter(({ preset }) => preset),
    ...presetRules(modelDomains.alwaysAllowed, ''),
  ]);
  const rulesNear = indexByHost(inForce('rules'));
  const narrowed = new Set(
    items.flatMap(({ list, entry }) => (list === 'rules' ? toRules(list, [entry], '').map(formatEntry) : [])),
  );
  return items.flatMap(({ list, entry, write }) => {
    const [rule] = ['allow', 'rules', 'internalHosts'].includes(list) ? toRules(list, [entry], '') : [];
    if (!rule || rule.preset || rule.host === EVERY_NAME) return [];
    const name = formatEntry(rule);
    if (list === 'rules')
      return rule.method !== READ && was(rule)
        ? `${name} took any request, and now takes only reads and its rules`
        : [];
    if (!narrowed.has(name) && rulesNear(rule.host).some(({ host }) => host === rule.host) && !is(rule))
      return `egress.rules keeps ${name} read-only; to open it, use --write without --for`;
    const wasPreset = presetsNear(rule.host).some(({ host }) => isUnder(rule.host, host));
    return wasPreset && !write && !was(rule) ? `${name} was read-only, and now takes uploads and any credential` : [];
  });
}

/** Tells whether an entry of the user's own opens a host for every request. */
function isOpenIn(saved: SavedLists, { here }: Scope): (entry: Entry) => boolean {
  const rulesOf = (list: ListName) => toRules(list, entriesInForce(saved, list, { place: here }), '');
  const ownNear = indexByHost([...rulesOf('allow').filter(({ preset }) => !preset), ...rulesOf('internalHosts')]);
  const rulesNear = indexByHost(rulesOf('rules'));
  return ({ host, port = 443 }) => {
    const covers = (rule: EgressRule) => isUnder(host, rule.host) && coversPort(rule, port);
    return ownNear(host).some((own) => covers(own) && !isNarrowed(own, rulesNear(host).filter(covers)));
  };
}
