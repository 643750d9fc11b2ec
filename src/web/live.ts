import type { ServerResponse } from 'node:http';
import type { Paths } from '../config/paths.ts';
import { LeaError, messageOf } from '../errors.ts';
import { type Cursor, endOfAudit, forgetPurged, newestEvents, readAudit } from '../supervision/audit/read.ts';
import type { Overseer } from '../supervision/overview.ts';
import type { Failure, Live } from './api.ts';
import { shown } from './methods.ts';

const TICK_MS = 300;
const MOST_PER_TICK = 200;

/** Sends the overview and new events until the page goes. A page that does not read is sent nothing meanwhile. */
export function feed(response: ServerResponse, paths: Paths, overseer: Overseer): void {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write('retry: 1000\n\n');
  let last: Partial<Record<keyof Live, string>> = {};
  const send = <Name extends keyof Live>(name: Name, value: Live[Name]) => {
    const data = JSON.stringify(value);
    if (data !== last[name] || name === 'events') response.write(`event: ${name}\ndata: ${data}\n\n`);
    last[name] = data;
  };
  let cursor: Cursor | undefined;
  const tick = () => {
    if (response.writableNeedDrain) return;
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
  response.once('close', () => clearInterval(timer));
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

export function failureOf(error: unknown): Failure {
  return { cause: messageOf(error), fix: error instanceof LeaError ? error.fix : 'Run lea doctor in a terminal.' };
}
