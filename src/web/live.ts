import type { Paths } from '../config/paths.ts';
import { type Cursor, endOfAudit, forgetPurged, newestEvents, readAudit } from '../supervision/audit/read.ts';
import type { Live } from './api.ts';
import { type Context, failureOf } from './method.ts';
import { shown } from './methods/panels.ts';

const TICK_MS = 300;
const MOST_PER_TICK = 200;

/** One page, as the feed sees it. */
export interface Listener {
  tell(name: keyof Live, value: unknown): void;
  isBehind(): boolean;
  gone: AbortSignal;
}

/** Sends the overview and new events until the page goes. A page that does not read is sent nothing meanwhile. */
export function feed(page: Listener, { caller: { paths }, overseer }: Context): void {
  let last: Partial<Record<keyof Live, string>> = {};
  const send = <Name extends keyof Live>(name: Name, value: Live[Name]) => {
    const data = JSON.stringify(value);
    if (data !== last[name] || name === 'events') page.tell(name, value);
    last[name] = data;
  };
  let cursor: Cursor | undefined;
  const tick = () => {
    if (page.isBehind()) return;
    try {
      const overview = overseer.look();
      const end = endOfAudit(paths);
      const news = cursor && newsSince(paths, cursor, end);
      // The page takes an overview to mean that the trouble is over.
      if (last.trouble) last = {};
      send('overview', overview);
      if (news && news.events.length > 0) send('events', news);
      if (!cursor || news?.skipped) cursor = end;
    } catch (error) {
      send('trouble', failureOf(error));
    }
  };
  tick();
  const timer = setInterval(tick, TICK_MS);
  page.gone.addEventListener('abort', () => clearInterval(timer));
}

/** Moves the cursor along, unless there are too many. */
function newsSince(paths: Paths, cursor: Cursor, end: Cursor): Live['events'] {
  forgetPurged(cursor, end);
  const events = [];
  for (const event of readAudit(paths, {}, cursor)) {
    if (events.push(shown(event)) <= MOST_PER_TICK) continue;
    return { events: newestEvents(paths, {}, MOST_PER_TICK, end).events.reverse().map(shown), skipped: true };
  }
  return { events, skipped: false };
}
