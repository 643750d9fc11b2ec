import { useLayoutEffect, useState } from 'preact/hooks';
import type { Failure, Live, ShownEvent } from '../api.ts';
import { call, link } from './client.ts';
import type { Connection } from './link.ts';
import { type TrafficRow, withEvents } from './traffic-rows.ts';

export type Overview = Live['overview'];

export interface Feed {
  connection: Connection;
  overview?: Overview;
  traffic: TrafficRow[];
  skipped?: boolean;
  trouble?: Failure | undefined;
}

type Update = (change: (feed: Feed) => Partial<Feed>) => void;

const BACKLOG = 500;

export function useFeed(): Feed {
  const [feed, setFeed] = useState<Feed>({ connection: 'connecting', traffic: [] });
  // Before anything can arrive.
  useLayoutEffect(() => follow((change) => setFeed((old) => ({ ...old, ...change(old) }))), []);
  return feed;
}

/** Follows the server for as long as the page is open. */
function follow(update: Update): void {
  const on = <Name extends keyof Live>(name: Name, take: (data: Live[Name]) => void) => link.on(name, take);
  // What arrives while the backlog is on its way may be in the backlog too.
  let early: ShownEvent[] | undefined;

  on('overview', (overview) => update(() => ({ overview, trouble: undefined })));
  on('trouble', (trouble) => update(() => ({ trouble })));
  on('events', ({ events, skipped }) => {
    early?.push(...events);
    update((feed) => ({ traffic: withEvents(feed.traffic, events), skipped: feed.skipped || skipped }));
  });
  link.on('change', () => update(() => ({ connection: link.connection })));
  link.on('welcome', async () => {
    early = [];
    const backlog = (await call('events', { filter: {}, limit: BACKLOG })).value?.events.toReversed();
    const known = new Set(backlog?.map((event) => JSON.stringify(event)));
    const later = early?.filter((event) => !known.has(JSON.stringify(event))) ?? [];
    early = undefined;
    if (backlog) update(() => ({ traffic: withEvents([], [...backlog, ...later]), skipped: false }));
  });
}
