import modelDomains from '../../config/model-domains.json' with { type: 'json' };
import { isNarrowed } from '../policy/egress.ts';
import { coversPort, type Entry, EVERY_NAME, formatEntry } from '../policy/entries.ts';
import { isUnder } from '../policy/hosts.ts';
import { ANY_METHOD, formatRule, READ } from '../policy/request-rules.ts';
import type { EgressRule } from '../policy/rules.ts';
import { some } from '../policy/text.ts';
import { matchesPath } from '../policy/url-paths.ts';
import type { Extra } from './extras.ts';
import { addEntries, isInScope, type Listed, type Scope, viewsInScope, withdrawEntries } from './list-edits.ts';
import { entriesInForce, indexByHost, type View } from './list-views.ts';
import { type ListName, presetRules, toRules } from './lists.ts';
import type { SavedLists } from './saved-lists.ts';

// What a change of the lists means for `egress.rules`, and for the hosts that are read-only. No I/O.

/** After entries have been added: `--write` lifts its hosts' rules, for good or for its time, and `--read-only` ends that. */
export function settleRules(saved: SavedLists, items: Listed[], scope: Scope): SavedLists {
  const opened = new Set(items.flatMap(({ entry, write }) => (write ? entry : [])));
  const narrowed = new Set(hostsOf(rulesAmong(items).filter(({ method }) => method === READ)));
  const extras = saved.extras
    .filter((extra) => !(extra.write && narrowed.has(extra.entry) && isInScope(extra, scope)))
    .map(
      (extra): Extra =>
        scope.expires && extra.expires === scope.expires && opened.has(extra.entry) ? { ...extra, write: true } : extra,
    );
  if (opened.size === 0 || scope.expires) return { ...saved, extras };
  const lifted = viewsInScope(saved, scope).flatMap((view) => inForce(saved, 'rules', view));
  const entries = [...new Set(lifted.filter((rule) => opened.has(formatEntry(rule))).map(formatRule))];
  return withdrawEntries({ ...saved, extras }, { list: 'rules', entries }, scope);
}

/** Takes out rules, or with `write` the right to write. It opens no host: one that would take any request stays read-only. */
export function removeRules(before: SavedLists, items: Listed[], scope: Scope): SavedLists {
  const saved = withdrawEntries(before, { list: 'rules', entries: rulesAmong(items).map(formatRule) }, scope);
  const [was, is] = [isOpenIn(before, { place: scope.here }), isOpenIn(saved, { place: scope.here })];
  const closed = items.flatMap(({ list, entry, write }) => (write ? toRules(list, [entry], '') : []));
  const open = [
    ...rulesAmong(items).filter((rule) => is(rule) && !was(rule)),
    ...closed.filter((entry) => viewsInScope(saved, scope).some((view) => isOpenIn(saved, view)(entry))),
  ];
  const reads = hostsOf(open).map((host): Listed => ({ list: 'rules', entry: `${READ} ${host}` }));
  const ended = hostsOf(closed).map((host): Listed => ({ list: 'rules', entry: `${READ} ${host}` }));
  return addEntries(
    settleRules(saved, ended, scope),
    { list: 'rules', entries: reads.map(({ entry }) => entry) },
    scope,
  );
}

/** What the user may not expect of entries that have been added. */
export function effectsOfAdding(before: SavedLists, after: SavedLists, items: Listed[], scope: Scope): string[] {
  const here = { place: scope.here };
  const added = rulesAmong(items);
  const wereOpen = added.length === 0 ? [] : viewsInScope(before, scope).map((view) => isOpenIn(before, view));
  const narrowing = added.filter((rule) => rule.method !== READ && wereOpen.some((isOpen) => isOpen(rule)));
  const [presetsNear, rulesNear] = [indexByHost(presetsIn(after, here)), indexByHost(inForce(after, 'rules', here))];
  const opening = items.flatMap(({ list, entry, write }) => {
    const [own] = list === 'allow' || list === 'internalHosts' ? toRules(list, [entry], '') : [];
    if (!own || own.preset || own.host === EVERY_NAME || hostsOf(added).includes(entry)) return [];
    const kept = hostsOf(rulesNear(own.host).filter(({ host }) => isUnder(host, own.host))).filter(
      (host) => !write || host !== entry,
    );
    if (kept.length > 0)
      return `egress.rules keeps ${some(kept)} read-only; to open such a host, allow it with --write`;
    const wasReadOnly =
      presetsNear(own.host).some(({ host }) => isUnder(own.host, host)) && !isOpenIn(before, here)(own);
    return wasReadOnly && !write
      ? `${entry} was read-only, and now takes uploads and any credential; to undo that: lea egress deny ${entry} --write`
      : [];
  });
  return [
    ...hostsOf(narrowing).map((host) => `${host} took any request, and now takes only reads and its rules`),
    ...opening,
  ];
}

/** The same for rules that have been taken out. */
export function effectsOfRemoving(before: SavedLists, after: SavedLists, items: Listed[], { here }: Scope): string[] {
  const [had, has] = [before, after].map((saved) => inForce(saved, 'rules', { place: here })) as [
    EgressRule[],
    EgressRule[],
  ];
  return rulesAmong(items).flatMap((gone) => {
    const wider = has.find(
      (rule) =>
        covers(rule, gone) &&
        [gone.method, ANY_METHOD].includes(rule.method) &&
        matchesPath(rule.path ?? '', gone.path ?? ''),
    );
    if (wider) return `the rule ${formatRule(wider)} still allows it`;
    const isReadOnly = (rules: EgressRule[]) => rules.map(formatRule).includes(`${READ} ${formatEntry(gone)}`);
    return isReadOnly(has) && !isReadOnly(had)
      ? `${formatEntry(gone)} stays read-only; to open it, use lea egress allow with --write`
      : [];
  });
}

/** Tells whether a host takes every request. */
function isOpenIn(saved: SavedLists, view: View): (entry: Entry) => boolean {
  const entriesNear = indexByHost([
    ...inForce(saved, 'allow', view),
    ...presetsIn(saved, view),
    ...inForce(saved, 'internalHosts', view),
  ]);
  const rulesNear = indexByHost(inForce(saved, 'rules', view));
  return (target) => {
    const covering = entriesNear(target.host).filter((entry) => covers(entry, target));
    const isBeaten = (own: Entry) =>
      covering.some(({ preset, host }) => preset && host.length > own.host.length) ||
      isNarrowed(
        own,
        rulesNear(target.host).filter((rule) => covers(rule, target)),
      );
    return covering.some((entry) => !entry.preset && !isBeaten(entry));
  };
}

function covers(entry: Entry, { host, port = 443 }: Entry): boolean {
  return (entry.host === EVERY_NAME || isUnder(host, entry.host)) && coversPort(entry, port);
}

function inForce(saved: SavedLists, list: ListName, view: View): EgressRule[] {
  return toRules(list, entriesInForce(saved, list, view), '');
}

function presetsIn(saved: SavedLists, view: View): EgressRule[] {
  return [
    ...inForce(saved, 'allow', view).filter(({ preset }) => preset),
    ...presetRules(modelDomains.alwaysAllowed, ''),
  ];
}

function rulesAmong(items: Listed[]): EgressRule[] {
  return items.flatMap(({ list, entry }) => (list === 'rules' ? toRules(list, [entry], '') : []));
}

function hostsOf(entries: Entry[]): string[] {
  return [...new Set(entries.map(formatEntry))];
}
