import type { Live } from './api.ts';
import { type Context, failureOf } from './method.ts';

const TICK_MS = 300;
const SHARED_MS = 200;

/** One page, as the feed sees it. */
export interface Listener {
  tell(name: keyof Live, value: unknown): void;
  isBehind(): boolean;
  gone: AbortSignal;
}

/** Sends what has changed until the page goes. All pages share each look, and one that does not read is sent nothing. */
export function feed(page: Listener, { overseer, traffic }: Context): void {
  let last: Partial<Record<keyof Live, string>> = {};
  const send = <Name extends keyof Live>(name: Name, value: Live[Name]) => {
    const data = JSON.stringify(value);
    if (data !== last[name]) page.tell(name, value);
    last[name] = data;
  };
  const tick = () => {
    if (page.isBehind()) return;
    try {
      const overview = overseer.look(SHARED_MS);
      const lately = traffic.look(SHARED_MS);
      // The page takes an overview to mean that the trouble is over.
      if (last.trouble) last = {};
      send('overview', overview);
      send('traffic', lately);
    } catch (error) {
      send('trouble', failureOf(error));
    }
  };
  tick();
  const timer = setInterval(tick, TICK_MS);
  page.gone.addEventListener('abort', () => clearInterval(timer));
}
