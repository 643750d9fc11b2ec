import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import type { World } from '../../support/world.ts';

const ENGINE = process.env.DOCKER_HOST.replace('unix://', '');

export interface Trap {
  /** The request's number, or a pattern of its method and path. */
  at: number | RegExp;
  /**
   * Before the engine hears of the request, after it has acted, or with the request held until `deliver`. In none of
   * these does an answer come, as it does in `passing`.
   */
  when: 'before' | 'after' | 'holding' | 'passing';
  /** Requests are counted only while this holds. */
  counts?(): boolean;
}

/** Passes every byte between a world and the real engine, and can have something killed at one of its requests. */
export class EngineTap {
  #armed: (Trap & { kill(request: string): void }) | undefined;
  #count = 0;
  #held: Buffer[] = [];
  #cue: { pattern: RegExp; act(): Promise<unknown> } | undefined;
  #pause: Promise<unknown> = Promise.resolve();
  readonly #clients = new Set<Socket>();
  #isCut = false;

  static async before(world: World): Promise<EngineTap> {
    const tap = new EngineTap();
    const path = join(world.root, 'engine.sock');
    const server = createServer({ allowHalfOpen: true }, (client) => tap.#pass(client));
    await once(server.listen(path).unref(), 'listening');
    chmodSync(path, 0o666);
    world.env.DOCKER_HOST = `unix://${path}`;
    return tap;
  }

  arm(trap: Trap, kill: (request: string) => void): void {
    this.#armed = { ...trap, kill };
    this.#count = 0;
  }

  disarm(): void {
    this.#armed = undefined;
  }

  /** To the world, the engine has died and its containers live on. */
  cut(): void {
    this.#isCut = true;
    for (const client of this.#clients) client.destroy();
  }

  mend(): void {
    this.#isCut = false;
  }

  /** Lets the engine have the held request, as a busy one would get round to it. Gives the status of its answer. */
  async deliver(): Promise<number> {
    const engine = connect(ENGINE);
    engine.write(Buffer.concat(this.#held));
    const [answer] = await once(engine, 'data');
    engine.destroy();
    return Number(String(answer).split(' ')[1]);
  }

  /** Has the next request that matches, and all after it, wait for `act`. */
  ahead(pattern: RegExp, act: () => Promise<unknown>): void {
    this.#cue = { pattern, act };
  }

  #pass(client: Socket): void {
    if (this.#isCut) return void client.destroy();
    this.#clients.add(client.once('close', () => this.#clients.delete(client)));
    const engine = connect({ path: ENGINE, allowHalfOpen: true });
    let take = (chunk: Buffer): unknown => this.#pause.then(() => engine.write(chunk));
    client.on('data', (chunk: Buffer) => {
      const request = /^([A-Z]+ \S+) HTTP\/1\.1\r\n/.exec(chunk.toString('latin1'))?.[1];
      const trap = request && this.#notice(request);
      if (trap && trap.when === 'passing') trap.kill(request);
      else if (trap && trap.when === 'after') {
        engine.unpipe(client).once('data', () => trap.kill(request));
        engine.resume();
      } else if (trap) {
        this.#held = [];
        take = (part) => {
          this.#held.push(part);
          if (isWhole(Buffer.concat(this.#held).toString('latin1'))) trap.kill(request);
        };
      }
      take(chunk);
    });
    client.on('end', () => this.#pause.then(() => engine.end()));
    engine.pipe(client);
    client.on('error', () => {}).on('close', () => engine.destroy());
    engine.on('error', () => client.destroy());
  }

  /** Gives the trap, if this request springs it. */
  #notice(request: string) {
    if (this.#cue?.pattern.test(request)) {
      this.#pause = this.#cue.act();
      this.#cue = undefined;
    }
    const trap = this.#armed;
    if (!trap || trap.counts?.() === false) return undefined;
    this.#count++;
    if (!(typeof trap.at === 'number' ? trap.at === this.#count : trap.at.test(request))) return undefined;
    this.disarm();
    return trap;
  }
}

function isWhole(request: string): boolean {
  const head = request.slice(0, request.indexOf('\r\n\r\n') + 4);
  if (/^transfer-encoding: chunked/im.test(head)) return request.endsWith('\r\n0\r\n\r\n');
  return request.length >= head.length + Number(/^content-length: (\d+)/im.exec(head)?.[1] ?? 0);
}
