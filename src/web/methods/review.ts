import * as z from 'zod';
import { type Context, type Handlers, maybe, method, text } from '../method.ts';
import { ReviewProcess } from '../review/process.ts';
import type { ReviewMethods } from '../review/types.ts';

const count = z.int().nonnegative();
const intent = {
  action: z.enum(['apply', 'accept', 'undo', 'drop']),
  sandbox: text,
  listing: maybe,
  files: z.array(count).min(1).optional(),
};

/** Diffs, and what can be done about them. */
export function review({ caller }: Context): Pick<Handlers, Exclude<keyof ReviewMethods, 'count'>> {
  const reviewer = new ReviewProcess(caller);
  return {
    review: method({ sandbox: text, run: maybe, against: maybe }, (asked) => reviewer.call('review', asked)),
    reviewPatch: method({ listing: text, file: count, page: count }, (asked) => reviewer.call('reviewPatch', asked)),
    reviewPlan: method(intent, (asked) => reviewer.call('reviewPlan', asked)),
    reviewConfirm: method({ plan: text }, (asked) => reviewer.call('reviewConfirm', asked)),
  };
}
