import type { Failure, Methods } from '../api.ts';
import { Link } from './link.ts';

export type Answer<Name extends keyof Methods> = ReturnType<Methods[Name]>;
export type Result<T> = { value: T; failure?: undefined } | { value?: undefined; failure: Failure };

export const link = new Link();

/** It is made once, and never again unasked. */
export function call<Name extends keyof Methods>(
  name: Name,
  parameters: Parameters<Methods[Name]>[0],
): Promise<Result<Answer<Name>>> {
  return new Promise((onEnd) => stream(name, parameters, { onItem() {}, onEnd }));
}

/** A call that carries items both ways until either side leaves it. */
export function stream<Name extends keyof Methods, Item>(
  name: Name,
  parameters: Parameters<Methods[Name]>[0],
  { onItem, onEnd }: { onItem(item: Item): void; onEnd(result: Result<Answer<Name>>): void },
): ReturnType<Link['open']> {
  return link.open(name, parameters, {
    onItem: (item) => onItem(item as Item),
    onEnd: ({ value, failure }) => onEnd(failure ? { failure } : { value: value as Answer<Name> }),
  });
}
