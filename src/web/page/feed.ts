import { useLayoutEffect, useState } from 'preact/hooks';
import type { Failure, Live } from '../api.ts';
import { link } from './client.ts';
import type { Connection } from './link.ts';

export type Overview = Live['overview'];

export interface Feed {
  connection: Connection;
  overview?: Overview;
  traffic?: Live['traffic'];
  trouble?: Failure | undefined;
}

type Update = (change: Partial<Feed>) => void;

export function useFeed(): Feed {
  const [feed, setFeed] = useState<Feed>({ connection: 'connecting' });
  // Before anything can arrive.
  useLayoutEffect(() => follow((change) => setFeed((old) => ({ ...old, ...change }))), []);
  return feed;
}

/** Follows the server for as long as the page is open. */
function follow(update: Update): void {
  const on = <Name extends keyof Live>(name: Name, take: (data: Live[Name]) => void) => link.on(name, take);
  on('overview', (overview) => update({ overview, trouble: undefined }));
  on('traffic', (traffic) => update({ traffic }));
  on('trouble', (trouble) => update({ trouble }));
  link.on('change', () => update({ connection: link.connection }));
}
