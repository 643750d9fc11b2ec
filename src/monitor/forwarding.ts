import type { Duplex } from 'node:stream';
import { messageOf } from '../errors.ts';
import { BRIDGE_PURPOSE } from '../protocol/bridge-end.ts';
import type { Bridges } from '../protocol/bridges.ts';
import { describePair, listenOnLoopback, readPortPairs } from '../sandbox/ports.ts';
import type { Reporter } from '../system/reporter.ts';
import { splice } from '../system/splice.ts';
import type { ProxyLink } from './host-ports.ts';

/** Takes connections from the host into the sandbox, all over one stream to the proxy. */
export class Forwarder {
  readonly #sandbox: ProxyLink;
  readonly #shared = new Map<string, { runs: number; close: Promise<() => void> }>();
  #bridges: Promise<Bridges> | undefined;

  constructor(sandbox: ProxyLink) {
    this.#sandbox = sandbox;
  }

  /** Where each guest has a loopback of its own, `guest` names the one that is meant. Otherwise the first with the port. */
  async dial(port: number, guest?: string): Promise<Duplex> {
    this.#bridges ??= this.#open();
    return (await this.#bridges).dial(port, guest);
  }

  /** `--publish`. Gives what closes the ports again. */
  async publish(ports: string[], guest: string | undefined, report: Reporter): Promise<() => void> {
    const pairs = readPortPairs(ports);
    const close = await listenOnLoopback(pairs, this.#sandbox.files, async (client, { inside }) =>
      splice(client, await this.dial(inside, guest)),
    );
    for (const pair of pairs) report.note(describePair(pair));
    return close;
  }

  /** The setting `publish`, whose ports stay open while any run lasts. One that cannot be had stops no run. */
  async share(ports: string[], report: Reporter): Promise<() => void> {
    const shares = readPortPairs(ports).map((pair) => {
      const key = `${pair.host}:${pair.inside}`;
      const open = () => this.publish([key], undefined, report);
      const share = this.#shared.get(key) ?? { runs: 0, close: open() };
      share.runs++;
      this.#shared.set(key, share);
      return { key, share };
    });
    for (const { key, share } of shares) {
      await share.close.catch((error) => {
        this.#shared.delete(key);
        report.warn(`publish: ${messageOf(error)} To use another: lea forward HOST_PORT:${key.split(':')[1]}`);
      });
    }
    return () => {
      for (const { key, share } of shares) {
        if (--share.runs > 0 || this.#shared.get(key) !== share) continue;
        this.#shared.delete(key);
        void share.close.then((close) => close());
      }
    };
  }

  /** When it is first needed, and again when the proxy has been restarted. */
  async #open(): Promise<Bridges> {
    const forget = () => {
      this.#bridges = undefined;
    };
    const bridges = new (await import('../protocol/bridges.ts')).Bridges();
    const stream = await this.#sandbox.dialProxy().catch((error) => {
      forget();
      throw error;
    });
    stream.once('close', forget).write(BRIDGE_PURPOSE.wantsSandbox);
    bridges.accept(stream);
    return bridges;
  }
}
