import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { Channel } from '../../protocol/channel.ts';
import {
  ABSENT,
  answerSchema,
  CHANNEL,
  DIRECTORY,
  entrySchema,
  pathSchema,
  type Request,
  requestSchema,
  TransferCut,
  UNREADABLE,
  unlawful,
  Wire,
} from '../../protocol/transfer.ts';
import { TreeFiles } from '../../protocol/transfer-files.ts';
import { parentOf } from '../../system/names.ts';
import { oneAtATime } from '../../system/waiting.ts';
import { type Call, type Filter, PULL_LIMITS, Pull } from './transfer-pull.ts';
import { beginEpoch, loadRecord, setVersion, type TreeRecord } from './transfer-record.ts';

export { TransferCut };

export interface Tree {
  /** Of letters, digits, `_` and `-`. It names the tree's record. */
  name: string;
  local: string;
  remote: string;
  /** Nothing below a declined directory is sent. */
  sends?(path: string): boolean;
  /** Makes the filter for what comes back. It is called again whenever more files have come. */
  takes?(): Filter;
}

interface TreeState {
  inTurn: ReturnType<typeof oneAtATime>;
  record: Promise<TreeRecord>;
  /** What the last pull left out, if it came to its end. */
  declined?: string[] | undefined;
}

/** The host's end of `sidecar transfer`. Where both ends have changed a path, the pod's version wins. */
export class Transfer {
  /** Settles when the stream has gone and no call is at work, so that another Transfer can take over the records. */
  readonly closed: Promise<void>;
  readonly #channel: Channel<never, number>;
  readonly #records: string;
  readonly #limits: typeof PULL_LIMITS;
  readonly #trees = new Map<string, TreeState>();
  #calls = 0;

  constructor(stream: Duplex, records: string, limits = PULL_LIMITS) {
    this.#channel = new Channel<never, number>(stream, { ...CHANNEL, parse: () => undefined });
    this.#records = records;
    this.#limits = limits;
    this.closed = this.#channel.closed.then(async () => {
      for (const { inTurn } of this.#trees.values()) await inTurn(async () => {});
    });
  }

  push(tree: Tree): Promise<void> {
    return this.#inTurn(tree, async (record, files, call) => {
      await settleSent(record, call);
      const changes = await localChanges(tree, record, files);
      if (changes.length > 0) await put(changes, record, files, call);
    });
  }

  pull(tree: Tree): Promise<void> {
    return this.#inTurn(tree, async (record, files, call) => {
      const state = this.#stateOf(tree);
      state.declined = undefined;
      if (record.sent.size > 0) await settleSent(record, call);
      const takes = () => tree.takes?.() ?? (() => true);
      state.declined = await new Pull({ root: tree.local, record, files, call, takes, limits: this.#limits }).run();
    });
  }

  /** Settles when there may be something to pull, as there may before the first pull. Only for a small tree. */
  async changed(tree: Tree): Promise<void> {
    const state = this.#stateOf(tree);
    const [record, declined] = await state.inTurn(async () => [await state.record, state.declined] as const);
    if (!declined) return;
    const write = async (wire: Wire) => {
      for (const path of declined) await wire.send(['skip', path]);
    };
    await this.#call(tree, record, 'watch', write, async () => {});
  }

  close(): void {
    this.#channel.destroy();
  }

  #stateOf({ name }: Tree): TreeState {
    const directory = join(this.#records, requestSchema.shape.name.parse(name));
    const state = this.#trees.get(name) ?? { inTurn: oneAtATime(), record: loadRecord(directory) };
    this.#trees.set(name, state);
    return state;
  }

  #inTurn(tree: Tree, work: (record: TreeRecord, files: TreeFiles, call: Call) => Promise<void>): Promise<void> {
    const state = this.#stateOf(tree);
    return state.inTurn(async () => {
      const record = await state.record;
      if (!this.#channel.isOpen) throw new TransferCut();
      mkdirSync(tree.local, { recursive: true, mode: 0o700 });
      const files = new TreeFiles(realpathSync.native(tree.local), record.known);
      for (const [path, version] of record.arriving.entries()) {
        files.list(parentOf(path));
        if (version !== UNREADABLE && (await files.version(path)) === version) setVersion(record.base, path, version);
      }
      record.arriving.clear();
      let isFirst = true;
      await work(record, files, (verb, write, read) =>
        this.#call(tree, record, verb, write, (wire, { epoch, isAfresh }) => {
          if (epoch !== record.epoch && !isFirst) throw new TransferCut();
          if (epoch !== record.epoch) beginEpoch(record, epoch);
          if (verb === 'scan' && isAfresh) record.listing.clear();
          isFirst = false;
          return read(wire, isAfresh);
        }),
      );
    });
  }

  async #call(
    { name, remote }: Tree,
    { epoch, listing }: TreeRecord,
    verb: Request['verb'],
    write: (wire: Wire) => Promise<void>,
    read: (wire: Wire, answer: { epoch: string; isAfresh: boolean }) => Promise<void>,
  ): Promise<void> {
    const id = ++this.#calls;
    const wire = new Wire(this.#channel.readable(id), this.#channel.writable(id));
    this.#channel.send(id);
    try {
      try {
        await wire.send({ verb, name, root: remote, epoch, sum: listing.sum } satisfies Request);
        await write(wire);
        await wire.endList();
      } catch (error) {
        // If the pod has stopped reading, its answer says why.
        if (error instanceof TransferCut) await wire.receive(answerSchema);
        throw error;
      }
      await read(wire, await wire.receive(answerSchema));
    } finally {
      wire.close();
    }
  }
}

/** Learns whether the pod's tree is new, and how far a push got that was cut short. */
async function settleSent({ sent, base }: TreeRecord, call: Call): Promise<void> {
  await call(
    'identify',
    async (wire) => {
      for (const [path] of sent.entries()) await wire.send(path);
    },
    async (wire) => {
      for await (const [path, version] of wire.list(entrySchema)) {
        if (sent.get(path) === version) setVersion(base, path, version);
      }
    },
  );
  sent.clear();
}

/** In an order in which they can be made. */
async function localChanges({ sends }: Tree, { base, refused }: TreeRecord, files: TreeFiles) {
  const changes: [string, string][] = [];
  const note = (path: string, version: string) => {
    if (version !== (base.get(path) ?? ABSENT) && version !== refused.get(path)) changes.push([path, version]);
  };
  const directories = [''];
  for (const directory of directories) {
    const paths = files.list(directory);
    const present = new Set(paths);
    for (const path of paths ? new Set([...base.in(directory).keys(), ...paths]) : []) {
      if (sends?.(path) === false) continue;
      const version = present.has(path) ? await files.version(path) : ABSENT;
      if (version === UNREADABLE) continue;
      if (version === DIRECTORY) directories.push(path);
      else for (const below of base.below(path)) note(below, ABSENT);
      note(path, version);
    }
  }
  return changes;
}

async function put(changes: [string, string][], record: TreeRecord, files: TreeFiles, call: Call): Promise<void> {
  const { base, listing, sent, refused } = record;
  const left = new Set<string>();
  await call(
    'put',
    async (wire) => {
      for (const [path, found] of changes) {
        const was = base.get(path) ?? ABSENT;
        if (found === ABSENT) await wire.send({ path, was, modified: 0 });
        const version = found === ABSENT ? ABSENT : await files.send(wire, { path, was });
        if (version !== UNREADABLE) sent.set(path, version);
        await wire.send(version);
        await files.breathe();
      }
    },
    async (wire) => {
      for await (const path of wire.list(pathSchema)) {
        if (!sent.get(path)) throw unlawful();
        left.add(path);
      }
    },
  );
  for (const [path, version] of sent.entries()) {
    refused.set(path, left.has(path) ? version : undefined);
    if (!left.has(path)) for (const table of [base, listing]) setVersion(table, path, version);
    await files.breathe();
  }
  sent.clear();
}
