import * as z from 'zod';
import { LeaError, messageOf } from '../errors.ts';
import type { Caller } from '../sandbox/target.ts';
import type { Overseer } from '../supervision/overview.ts';
import type { Failure, Methods } from './api.ts';
import type { TrafficWatch } from './traffic.ts';

/** What every method works with. */
export interface Context {
  caller: Caller;
  overseer: Overseer;
  traffic: TrafficWatch;
}

/** One call, as its method sees it. Only a stream sends and hears items. */
export interface Call {
  /** Raised when the page leaves it. */
  signal: AbortSignal;
  /** Settles when the item has left, so that a slow page slows its sender. */
  send(item: unknown): Promise<void>;
  /** What comes before it is set is dropped. An item is the page's word, and has not been checked. */
  onItem(item: unknown): void;
}

export type Handlers = {
  [Name in keyof Methods]: (parameters: unknown, call: Call) => Promise<ReturnType<Methods[Name]>>;
};

export const text = z.string().max(300);
export const maybe = text.optional();

export function method<Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  perform: (parameters: z.infer<z.ZodObject<Shape>>, call: Call) => Result | Promise<Result>,
): (parameters: unknown, call: Call) => Promise<Result> {
  return async (parameters, call) => {
    const { data, error } = z.object(shape).safeParse(parameters);
    if (error) throw new LeaError(z.prettifyError(error), 'Reload the page.', 'usage');
    return perform(data, call);
  };
}

export function failureOf(error: unknown): Failure {
  return { cause: messageOf(error), fix: error instanceof LeaError ? error.fix : 'Run lea doctor in a terminal.' };
}
