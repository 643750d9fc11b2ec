import { useEffect, useState } from 'preact/hooks';

/* The address is `#VIEW?NAME=VALUE&…`. It holds all that the user has chosen, so a reload or a link shows the same. */

export type Choices = Record<string, string | undefined>;

export interface Address {
  view: string;
  choices: Choices;
  /** Changes some choices. Typing, and a default that is being pinned, `replace` their step in the history. */
  choose(changes: Choices, how?: { replace: boolean }): void;
}

export function hrefOf(view: string, choices: Choices = {}): string {
  const query = String(
    new URLSearchParams(Object.entries(choices).filter((pair): pair is [string, string] => !!pair[1])),
  );
  return `#${view}${query && `?${query}`}`;
}

export function useAddress(): Address {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return { ...current(), choose };
}

function current(): Omit<Address, 'choose'> {
  const [, view = '', query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, choices: Object.fromEntries(new URLSearchParams(query)) };
}

function choose(changes: Choices, how = { replace: false }): void {
  const { view, choices } = current();
  history[how.replace ? 'replaceState' : 'pushState'](null, '', hrefOf(view, { ...choices, ...changes }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}
