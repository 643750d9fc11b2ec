import type { Duplex } from 'node:stream';
import { BRIDGE_PURPOSE } from '../protocol/bridge-end.ts';
import type { Bridges } from '../protocol/bridges.ts';
import { describePair, listenOnLoopback, readPortPairs } from '../sandbox/ports.ts';
import type { Reporter } from '../system/reporter.ts';
import { splice } from '../system/splice.ts';
import type { ProxyLink } from './host-ports.ts';

/** Takes connections from the host into the sandbox, all over one stream to the proxy. */
export class Forwarder {
  readonly #sandbox: ProxyLink;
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
