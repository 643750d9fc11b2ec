import { coversPort, type Entry, EVERY_NAME } from '../policy/entries.ts';
import { isUnder } from '../policy/hosts.ts';
import { extrasFor, withdrawnFrom } from './extras.ts';
import type { ListName, Lists } from './lists.ts';
import { type Place, rankFor } from './load.ts';
import type { SavedLists } from './saved-lists.ts';
import { DEFAULTS } from './schema.ts';
import { applied } from './written-list.ts';

/** Where the saved lists are seen from: a place, or a running sandbox. Its entries are in normal form. */
export interface View {
  place?: Place | undefined;
  /** Names this start of a running sandbox. */
  start?: string | undefined;
  /** The lists that it takes from a variable or another file, in place of the saved ones. */
  fixed?: Lists;
  /** `--allow` */
  added?: string[];
}

/** What the sections of config.yaml make of a list at a place. The denials at its top are not theirs to change. */
export function sectionsListAt(saved: SavedLists, list: ListName, place: Place | undefined): string[] {
  const sections = place ? rankFor(saved.sections, ({ directory }) => directory, place) : [];
  const inherited = list === 'deny' ? [] : generalList(saved, list);
  return sections.reduce((entries, { lists }) => applied(entries, lists[list]), inherited);
}

function projectListAt({ projects }: SavedLists, list: ListName, place: Place | undefined): string[] {
  return (place && (projects?.get(place.workspace) ?? projects?.get(place.repository ?? ''))?.[list]) ?? [];
}

function generalList({ general }: SavedLists, list: ListName): string[] {
  return applied(DEFAULTS.egress[list].map(String), general[list]);
}

/** The entries that a view has from its settings and its launch. */
export function entriesSeen(saved: SavedLists, list: ListName, { place, start, fixed, added = [] }: View): string[] {
  const withdrawn = withdrawnFrom(extrasFor(saved.extras, place, start), list);
  const everywhere = list === 'deny' ? generalList(saved, list) : [];
  const listed =
    fixed?.[list] ??
    saved.conf[list] ??
    everywhere.concat(sectionsListAt(saved, list, place), projectListAt(saved, list, place));
  return listed.concat(list === 'allow' ? added : []).filter((entry) => !withdrawn.has(entry));
}

/** Those entries with the extras, or with only the extras that do not lapse. */
export function entriesInForce(saved: SavedLists, list: ListName, view: View, only?: 'lasting'): string[] {
  const extras = extrasFor(saved.extras, view.place, view.start).filter(
    (extra) => extra.list === list && !extra.withdrawn && !(only && extra.expires !== undefined),
  );
  return entriesSeen(saved, list, view).concat(extras.map(({ entry }) => entry));
}

/** Finds the rules whose host is a given one, or lies above or below it, without trying every rule. */
export function indexByHost<Rule extends Entry>(rules: Rule[]): (host: string) => Rule[] {
  const [at, below] = [new Map<string, Rule[]>(), new Map<string, Rule[]>()];
  const file = (map: Map<string, Rule[]>, host: string, rule: Rule) =>
    map.get(host)?.push(rule) ?? map.set(host, [rule]);
  for (const rule of rules) {
    file(at, rule.host, rule);
    for (const domain of domainsAbove(rule.host)) file(below, domain, rule);
  }
  return (host) => [host, ...domainsAbove(host)].flatMap((name) => at.get(name) ?? []).concat(below.get(host) ?? []);
}

function domainsAbove(host: string): string[] {
  const domains = host === EVERY_NAME ? [] : [EVERY_NAME];
  for (let dot = host.indexOf('.'); dot >= 0; dot = host.indexOf('.', dot + 1)) domains.push(host.slice(dot + 1));
  return domains;
}

/** Whether a denial closes the host of a rule, on one of its ports at least. */
export function beats(denial: Entry, rule: Entry): boolean {
  return coversHost(denial, rule) && sharesPort(denial, rule);
}

/** Whether a rule opens anything that a denial would close. The other lists reach no subdomains. */
export function opensPartOf(list: ListName, rule: Entry, denial: Entry): boolean {
  return (
    beats(denial, rule) ||
    ((list === 'allow' || list === 'rules') && coversHost(rule, denial) && sharesPort(denial, rule))
  );
}

/** Whether one denial closes all that another would. */
export function subsumes(broad: Entry, narrow: Entry): boolean {
  return coversHost(broad, narrow) && (broad.port === undefined || broad.port === narrow.port);
}

function coversHost(broad: Entry, narrow: Entry): boolean {
  return broad.host === EVERY_NAME || isUnder(narrow.host, broad.host);
}

function sharesPort(denial: Entry, rule: Entry): boolean {
  return denial.port === undefined || coversPort(rule, denial.port);
}
