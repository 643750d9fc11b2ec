import { isDeepStrictEqual } from 'node:util';
import modelDomains from '../../config/model-domains.json' with { type: 'json' };
import { LeaError } from '../errors.ts';
import { type Entry, EVERY_NAME, formatEntry } from '../policy/entries.ts';
import { isAddress } from '../policy/hosts.ts';
import { READ } from '../policy/request-rules.ts';
import { type EgressRule, HOST_LOOPBACK } from '../policy/rules.ts';
import type { Extra } from './extras.ts';
import {
  addEntries,
  type Batch,
  batchesOf,
  changesBetween,
  isInScope,
  type Listed,
  removeEntries,
  type Scope,
  viewsInScope,
  withdrawEntries,
  withoutExtras,
} from './list-edits.ts';
import { beats, entriesInForce, indexByHost, opensPartOf, subsumes, type View } from './list-views.ts';
import { type ListName, type Lists, normalForm, toRules } from './lists.ts';
import { removeRules, settleRules } from './rule-changes.ts';
import type { SavedLists } from './saved-lists.ts';

// What `lea egress allow` and `deny` do to the saved lists. No I/O.

export interface Reach extends Scope {
  /** The lists that the caller's own variables would give a launch. */
  variables: Lists;
}

export interface Outcome extends Listed {
  /** The entries of egress.deny that `allow` took out, or that `deny` put in. */
  denials: string[];
  /** After `allow`, the denials that still beat the entry. */
  beatenBy: string[];
  changed: boolean;
}

export type Decision = (saved: SavedLists, items: Listed[], reach: Reach) => { saved: SavedLists; outcomes: Outcome[] };

const SSH_PORT = 22;
const OPENING_LISTS = ['allow', 'internalHosts', 'gitSsh', 'hostPorts', 'rules'] as const;

/** Lists the entries, and lifts no denial. */
export const decideAdd: Decision = (before, items, reach) => {
  const saved = batchesOf(items).reduce((current, batch) => addEntries(current, batch, reach), before);
  const hasChanged = changesBetween(before, saved);
  const denials = new Set(viewsOf(saved, reach).flatMap((view) => entriesInForce(saved, 'deny', view)));
  const denialsNear = indexByHost(rulesOf('deny', [...denials]));
  const outcomes = items.map((item) => {
    const opened = denials.size === 0 ? [] : rulesOf(item.list, [item.entry]);
    const beatenBy = opened.flatMap((rule) => denialsNear(rule.host).filter((denial) => beats(denial, rule)));
    return { ...item, denials: [], beatenBy: [...new Set(beatenBy.map(formatEntry))], changed: hasChanged(item) };
  });
  return { saved, outcomes };
};

export const decideAllow: Decision = (before, items, reach) => {
  const exact = items.map(exactDenials);
  const batch: Batch = { list: 'deny', entries: [...new Set(exact.flat())] };
  // Nothing would put a lasting denial back when the time is up, so a timed entry lifts only timed ones.
  const isTimed = (old: Extra) => old.expires !== undefined && isInScope(old, reach);
  const lifted =
    reach.expires === undefined ? withdrawEntries(before, batch, reach) : withoutExtras(before, batch, isTimed);
  const hasChanged = changesBetween(before, lifted);
  const added = decideAdd(lifted, items, reach);
  const saved = settleRules(added.saved, items, reach);
  const isSettled = !isDeepStrictEqual(saved, added.saved);
  const outcomes = added.outcomes.map((outcome, index) => {
    const denials = exact[index]?.filter((entry) => hasChanged({ list: 'deny', entry })) ?? [];
    return { ...outcome, denials, changed: outcome.changed || denials.length > 0 || isSettled };
  });
  return { saved, outcomes };
};

/** `deny` with `--write`, or with a method and a path. */
export const decideRemoveRules: Decision = (before, items, reach) => {
  const saved = removeRules(before, items, reach);
  const hasChanged = changesBetween(before, saved);
  const changed = (item: Listed) => hasChanged(item) || hasChanged({ list: 'rules', entry: `${READ} ${item.entry}` });
  return { saved, outcomes: items.map((item) => ({ ...item, denials: [], beatenBy: [], changed: changed(item) })) };
};

export const decideDeny: Decision = (before, items, reach) => {
  const isTimed = reach.expires !== undefined;
  const wishes = items.map((item) => ({ item, denial: denialFor(item), listings: isTimed ? [] : listingsOf(item) }));
  // In egress.deny it would close everything, the model too, where the user means to undo `allow *`.
  const named = wishes.filter(({ item }) => isTimed || item.entry !== EVERY_NAME);
  const removed = batchesOf(named.flatMap(({ listings }) => listings)).reduce(
    (current, batch) => removeEntries(current, batch, reach),
    named.length < wishes.length ? closeEveryName(before, reach) : before,
  );
  const denials = named.map(({ denial }) => denial);
  const needed = isTimed ? new Set(denials) : stillOpen(removed, denials, reach);
  const saved = addEntries(removed, { list: 'deny', entries: [...needed] }, reach);
  const hasChanged = changesBetween(before, saved);
  const outcomes = wishes.map(({ item, denial, listings }) => ({
    ...item,
    denials: needed.has(denial) ? [denial] : [],
    beatenBy: [],
    changed: hasChanged({ list: 'deny', entry: denial }) || listings.some(hasChanged),
  }));
  return { saved, outcomes };
};

function closeEveryName(before: SavedLists, reach: Reach): SavedLists {
  const saved = withdrawEntries(before, { list: 'allow', entries: [EVERY_NAME] }, reach);
  if (!entriesInForce(saved, 'allow', { place: reach.here }).includes(EVERY_NAME)) return saved;
  throw new LeaError('* was allowed for more than this workspace.', 'Deny it where it was allowed, or without --here.');
}

/** The denials that would close something which some view in scope still has open. */
function stillOpen(saved: SavedLists, denials: string[], reach: Reach): Set<string> {
  const closedNear = indexByHost(
    denials.flatMap((entry) => toRules('deny', [entry], '').map((rule) => ({ ...rule, entry }))),
  );
  // Views share most of their entries, so each is compared once.
  const matcher = (list: ListName, test: (rule: Entry, closed: Entry) => boolean) => {
    const known = new Map<string, ReturnType<typeof closedNear>>();
    const match = (rule: Entry) => closedNear(rule.host).filter((closed) => test(rule, closed));
    return (entry: string) =>
      known.get(entry) ?? known.set(entry, rulesOf(list, [entry]).flatMap(match)).get(entry) ?? [];
  };
  const alreadyClosed = matcher('deny', subsumes);
  const openers = OPENING_LISTS.map((list) => ({
    list,
    // The allowlist opens neither the host's ports nor addresses, even with `*`.
    opened: matcher(list, (rule, closed) => (list !== 'allow' || isName(closed)) && opensPartOf(list, rule, closed)),
  }));
  const open = new Set<string>();
  for (const view of viewsOf(saved, reach)) {
    const closed = new Set(entriesInForce(saved, 'deny', view, 'lasting').flatMap(alreadyClosed));
    for (const { list, opened } of openers) {
      const entries = entriesInForce(saved, list, view).concat(list === 'allow' ? modelDomains.alwaysAllowed : []);
      for (const entry of entries) for (const rule of opened(entry)) if (!closed.has(rule)) open.add(rule.entry);
    }
  }
  return new Set(denials.filter((entry) => open.has(entry)));
}

function isName({ host }: Entry): boolean {
  return host !== HOST_LOOPBACK && !isAddress(host);
}

/** The caller's own variables count too. */
function viewsOf(saved: SavedLists, reach: Reach): View[] {
  return [...viewsInScope(saved, reach), { place: reach.here, fixed: reach.variables }];
}

/** Where `deny` looks for an entry to take out. */
function listingsOf({ list, entry }: Listed): Listed[] {
  if (list !== 'allow') return [{ list, entry }];
  return [
    { list, entry: normalForm(list, entry) },
    { list: 'internalHosts', entry },
    { list: 'gitSsh', entry },
  ];
}

/** The entry of egress.deny that closes what an entry opens. */
function denialFor({ list, entry }: Listed): string {
  if (list === 'allow' || list === 'internalHosts') return normalForm('deny', entry);
  return rulesOf(list, [entry]).map(formatEntry)[0] ?? entry;
}

/** The entries of egress.deny that `allow` takes out. */
function exactDenials(item: Listed): string[] {
  return item.list === 'gitSsh' ? [...new Set([denialFor(item), item.entry])] : [denialFor(item)];
}

function rulesOf(list: ListName, entries: string[]): EgressRule[] {
  const rules = toRules(list, entries, '');
  return list === 'gitSsh' ? rules.map((rule) => ({ ...rule, port: rule.port ?? SSH_PORT })) : rules;
}
