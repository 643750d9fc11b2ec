import type { Extra } from './extras.ts';
import { entriesSeen, sectionsListAt, type View } from './list-views.ts';
import type { ListName } from './lists.ts';
import type { Place } from './load.ts';
import type { SavedLists, SavedSection } from './saved-lists.ts';
import { DEFAULTS } from './schema.ts';
import { amended, applied, type ListPatch } from './written-list.ts';

// Each edit takes all of a list's entries at once, so that its cost grows no faster than their number.

/** An entry, in normal form, and its list. */
export interface Listed {
  list: ListName;
  entry: string;
  /** The host is to take every request, so the rules that narrow it must go. */
  write?: true;
}

/** Some entries of one list, in normal form. */
export interface Batch {
  list: ListName;
  entries: string[];
}

/** Where a change is to hold, and for how long. */
export interface Scope {
  /** Every workspace, unless given. */
  here?: Place | undefined;
  expires?: number | undefined;
  /** The running sandboxes in scope. */
  running: View[];
}

/** Every way in which the lists are seen within the scope. */
export function viewsInScope(saved: SavedLists, { here, running }: Scope): View[] {
  const directories = [
    ...saved.sections.map(({ directory }) => directory),
    ...saved.extras.flatMap(({ workspace }) => workspace ?? []),
    ...(saved.projects?.keys() ?? []),
  ];
  const elsewhere = here ? [] : [...new Set(directories)].map((workspace) => ({ place: { workspace } }));
  return [{ place: here }, ...elsewhere, ...running];
}

export function batchesOf(items: Listed[]): Batch[] {
  return [...new Set(items.map(({ list }) => list))].map((list) => ({
    list,
    entries: [...new Set(items.filter((item) => item.list === list).map(({ entry }) => entry))],
  }));
}

/** Puts entries wherever they must stand for all of the scope to have them. */
export function addEntries(saved: SavedLists, batch: Batch, scope: Scope): SavedLists {
  const { here, expires } = scope;
  const { list, entries } = batch;
  if (expires !== undefined) {
    const isReplaced = (old: Extra) => old.expires !== undefined && old.workspace === here?.workspace;
    const timed = entries.map((entry) => ({ list, entry, ...(here && { workspace: here.workspace }), expires }));
    return withExtras(withoutExtras(saved, batch, isReplaced), timed);
  }
  const cleared = withoutExtras(saved, batch, (old) => isInScope(old, scope));
  const edited = editFiles(cleared, list, here, { add: entries, remove: [] });
  return withExtras(edited, extrasWhere('lacks', edited, batch, scope));
}

/** Takes entries out of whatever lea can edit within the scope. */
export function removeEntries(saved: SavedLists, batch: Batch, scope: Scope): SavedLists {
  const cleared = withoutExtras(saved, batch, (old) => isInScope(old, scope) && !old.withdrawn);
  return editFiles(cleared, batch.list, scope.here, { add: [], remove: batch.entries });
}

/** Removes entries, and hides them from those in scope that have them from elsewhere. */
export function withdrawEntries(saved: SavedLists, batch: Batch, scope: Scope): SavedLists {
  const edited = removeEntries(saved, batch, scope);
  // A denial that is left is one for all workspaces, which none may hide.
  if (batch.list === 'deny' && scope.here) return edited;
  const hide = (current: SavedLists, within: Scope) => {
    const hidden = extrasWhere('has', current, batch, within).map((extra): Extra => ({ ...extra, withdrawn: true }));
    return withExtras(current, hidden);
  };
  // lea does not edit what a project has listed. Its denials stay, since hiding one would hide the user's too.
  const projects = scope.here || batch.list === 'deny' ? [] : [...(saved.projects?.keys() ?? [])];
  return [...projects.map((workspace) => ({ here: { workspace }, running: [] })), scope].reduce(hide, edited);
}

export function withoutExtras(saved: SavedLists, { list, entries }: Batch, test: (old: Extra) => boolean): SavedLists {
  const named = new Set(entries);
  return { ...saved, extras: saved.extras.filter((old) => !(old.list === list && named.has(old.entry) && test(old))) };
}

export function isInScope(extra: Extra, { here }: Scope): boolean {
  return here === undefined || extra.workspace === here.workspace;
}

/** Tells which entries stand anywhere else after an edit than before it. */
export function changesBetween(before: SavedLists, after: SavedLists): (item: Listed) => boolean {
  const [was, is] = [placesOf(before), placesOf(after)];
  return ({ list, entry }) => was.get(`${list} ${entry}`) !== is.get(`${list} ${entry}`);
}

function placesOf({ general, sections, conf, extras }: SavedLists): Map<string, string> {
  const places = new Map<string, string>();
  const note = (item: string, place: string) => places.set(item, `${places.get(item) ?? ''}\n${place}`);
  for (const { key, lists } of [{ key: 'general', lists: general }, { key: 'conf', lists: conf }, ...sections]) {
    for (const [list, written] of Object.entries(lists)) {
      const { add, remove } = Array.isArray(written) ? { add: written, remove: [] } : written;
      for (const entry of add) note(`${list} ${entry}`, `+${key}`);
      for (const entry of remove) note(`${list} ${entry}`, `-${key}`);
    }
  }
  for (const { list, entry, workspace, start, expires, withdrawn, kube } of extras) {
    note(`${list} ${entry}`, JSON.stringify([workspace, start, expires, withdrawn, kube]));
  }
  return places;
}

function editFiles(saved: SavedLists, list: ListName, here: Place | undefined, change: ListPatch): SavedLists {
  const { conf, general } = saved;
  // lea.conf hides config.yaml, and has no sections.
  if (conf[list]) return here ? saved : { ...saved, conf: { ...conf, [list]: applied(conf[list], change) } };
  const inSection = (section: SavedSection, inherited: string[]): SavedSection => ({
    ...section,
    lists: { ...section.lists, [list]: amended(section.lists[list], inherited, change) },
  });
  if (!here) {
    // A section's own list could hide the change, unless that is a denial.
    const hides = ({ lists }: SavedSection) => lists[list] && (list !== 'deny' || change.remove.length > 0);
    return {
      ...saved,
      general: { ...general, [list]: amended(general[list], DEFAULTS.egress[list].map(String), change) },
      sections: saved.sections.map((section) => (hides(section) ? inSection(section, change.add) : section)),
    };
  }
  const own = saved.sections.findLast(({ directory }) => directory === here.workspace);
  const others = saved.sections.filter((section) => section !== own);
  const inherited = sectionsListAt({ ...saved, sections: others }, list, here);
  const edited = inSection(own ?? { key: here.workspace, directory: here.workspace, lists: {} }, inherited);
  return { ...saved, sections: own ? saved.sections.with(saved.sections.indexOf(own), edited) : [...others, edited] };
}

/** An extra for the workspace where it has or lacks an entry, and else for each running sandbox that does. */
function extrasWhere(state: 'has' | 'lacks', saved: SavedLists, { list, entries }: Batch, scope: Scope): Extra[] {
  const among = (candidates: string[], view: View) => {
    const seen = new Set(entriesSeen(saved, list, view));
    return candidates.filter((entry) => seen.has(entry) === (state === 'has'));
  };
  const { here, running } = scope;
  const lasting = new Set(here ? among(entries, { place: here }) : []);
  const rest = entries.filter((entry) => !lasting.has(entry));
  return [
    ...[...lasting].map((entry) => ({ list, entry, workspace: here?.workspace })),
    ...running.flatMap((view) =>
      among(rest, view).map((entry) => ({ list, entry, workspace: view.place?.workspace, start: view.start })),
    ),
  ];
}

function withExtras(saved: SavedLists, extras: Extra[]): SavedLists {
  return { ...saved, extras: [...saved.extras, ...extras] };
}
