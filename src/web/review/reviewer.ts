import { randomUUID } from 'node:crypto';
import { LeaError } from '../../errors.ts';
import type { Caller } from '../../sandbox/target.ts';
import { withReporter } from '../../system/reporter.ts';
import { ifIntact } from '../../workspace/snapshots/objects.ts';
import type { Done } from '../api.ts';
import { countChanges } from './count.ts';
import { list, type Shown } from './listing.ts';
import { pageOf } from './patch-pages.ts';
import { planAccept, planApply, planDrop, planUndo } from './plans.ts';
import type { Intent, Listing, PatchPage, Plan, Subject } from './types.ts';

/** Of listings, and as many of plans. */
const KEPT = 32;
const PLANNERS = { apply: planApply, accept: planAccept, undo: planUndo };

/** Keeps what pages have been shown, so that they act on just that. */
export class Reviewer {
  readonly #shown = new Map<string, Shown>();
  readonly #plans = new Map<string, (caller: Caller) => Promise<string>>();
  readonly #listing = new Map<string, Promise<Shown>>();
  #patch = { key: '', text: '' };
  readonly count = countChanges;

  /** Tabs that ask at once share the work. */
  async review(caller: Caller, subject: Subject): Promise<Listing> {
    const key = JSON.stringify([subject.sandbox, subject.run, subject.against]);
    const listing = this.#listing.get(key) ?? list(caller, subject).finally(() => this.#listing.delete(key));
    this.#listing.set(key, listing);
    const shown = await listing;
    keep(this.#shown, shown.listing.id, shown);
    return shown.listing;
  }

  reviewPatch(_: Caller, { listing, file, page }: { listing: string; file: number; page: number }): PatchPage {
    const { files } = this.#recall(listing);
    const key = `${listing} ${file}`;
    const text = key === this.#patch.key ? this.#patch.text : ifIntact(() => files[file]?.patch());
    if (text === undefined) throw outOfDate();
    this.#patch = { key, text };
    return pageOf(text, page);
  }

  async reviewPlan(quiet: Caller, { action, sandbox, listing = '', files }: Intent): Promise<Plan> {
    const { caller, warnings } = listening(quiet);
    const planShown = (plan: (typeof PLANNERS)[keyof typeof PLANNERS]) => {
      const shown = this.#recall(listing);
      const chosen = files?.flatMap((file) => shown.files[file] ?? []);
      if (shown.target.files.id !== sandbox || chosen?.length !== files?.length) throw outOfDate();
      return plan(caller, shown, chosen);
    };
    const { summary, sections, perform } = await (action === 'drop'
      ? planDrop(caller, sandbox)
      : planShown(PLANNERS[action]));
    const id = perform && randomUUID();
    if (id) keep(this.#plans, id, perform);
    return { id, summary, sections: sections.filter(({ lines }) => lines.length > 0), warnings };
  }

  async reviewConfirm(quiet: Caller, { plan }: { plan: string }): Promise<Done & { text: string }> {
    const perform = this.#plans.get(plan);
    if (!perform) throw outOfDate();
    this.#plans.delete(plan);
    const { caller, warnings } = listening(quiet);
    return { text: await perform(caller), warnings };
  }

  #recall(id: string): Shown {
    const shown = this.#shown.get(id);
    if (!shown) throw outOfDate();
    keep(this.#shown, id, shown);
    return shown;
  }
}

function keep<T>(recent: Map<string, T>, id: string, value: T): void {
  recent.delete(id);
  recent.set(id, value);
  for (const old of [...recent.keys()].slice(0, -KEPT)) recent.delete(old);
}

function listening(caller: Caller): { caller: Caller; warnings: string[] } {
  const warnings: string[] = [];
  const hear = (text: string) => void warnings.push(text);
  return { caller: withReporter(caller, { note: hear, warn: hear }), warnings };
}

function outOfDate(): LeaError {
  return new LeaError('lea no longer has what this page shows.', 'Compare again.');
}
