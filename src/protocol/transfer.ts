import { isUtf8 } from 'node:buffer';
import type { Readable, Writable } from 'node:stream';
import * as z from 'zod';
import { LeaError } from '../errors.ts';
import { decodeName, native } from '../system/names.ts';

/*
 * Trees between the host and a pod. The host decides everything. Each call has a pair of streams, which a message with
 * their number opens. The host writes a request and its list, and then the pod its answer and a list. null ends a list.
 *
 *   identify  paths                       ->  their versions
 *   scan      directories to walk or skip ->  what differs from the listing that both ends keep
 *   get       paths                       ->  items
 *   put       items                       ->  those that were refused, since the pod has changed them
 *   watch     nothing                     ->  nothing, once a scan may find something
 */

/** A version is one of these, or a kind (`f`, `x`, `l`) and a digest, or `!` and the size and time of a huge file. */
export const [ABSENT, DIRECTORY, UNREADABLE] = ['-', 'd', '?'];
export const MAX_FILE_BYTES = 2 * 1024 ** 3;
export const MAX_ENTRIES = 1_000_000;
/** A larger log is sent whole. */
export const MAX_LOG_BYTES = 32 * 1024 ** 2;
export const CHUNK_BYTES = 256 * 1024;
export const DRAFT = '.lea-transfer-';
export const CHANNEL = { parse: (value: unknown) => z.uint32().safeParse(value).data, maxMessageBytes: 16 };
const MAX_RECORD_BYTES = 32 * 1024;
const NOTHING = Buffer.alloc(0);

function isName(name: string): boolean {
  if (/^\.{0,2}$|\0/.test(name) || isDraft(name) || name.length > 255) return false;
  if (!/\p{Cs}/u.test(name)) return true;
  // Only one spelling of the same bytes.
  const bytes = Buffer.from(native(name));
  return !isUtf8(bytes) && decodeName(bytes) === name;
}

export const pathSchema = z
  .string()
  .max(4_400)
  .refine((path) => path.split('/').every(isName));
export const versionSchema = z.string().regex(/^([-d?]|[fxl][\w-]{22}|!\d{1,20}:-?\d{1,20})$/);
export const entrySchema = z.tuple([pathSchema, versionSchema]);
export const stepSchema = z.tuple([z.enum(['walk', 'skip']), pathSchema.or(z.literal(''))]);
/** With the size and version of the host's file, if only a tail may be needed. */
export const wishSchema = z.object({ path: pathSchema, has: z.tuple([z.int().min(0), versionSchema]).optional() });

export const requestSchema = z.object({
  verb: z.enum(['identify', 'scan', 'get', 'put', 'watch']),
  name: z.string().regex(/^[\w-]{1,200}$/),
  root: z.string().startsWith('/'),
  /** Of the host's listing. If the pod's differs, a scan starts both afresh. */
  sum: z.number(),
  /** Changes when the pod's tree is a new one. */
  epoch: z.string(),
});
export const answerSchema = z.object({ epoch: z.string().max(64), isAfresh: z.boolean() });
const failureSchema = z.object({ failure: z.string() });

/** Chunks follow it, and then the version that they make, which is UNREADABLE if they are to be dropped. */
export const itemSchema = z.object({
  path: pathSchema,
  /** In a put, the version that it may replace. */
  was: versionSchema.optional(),
  modified: z.number().min(0).max(1e13),
  isTail: z.boolean().optional(),
});
export const pieceSchema = z.int().min(1).max(CHUNK_BYTES).or(versionSchema);

export type Request = z.infer<typeof requestSchema>;
export type Item = z.infer<typeof itemSchema>;
export type Wish = z.infer<typeof wishSchema>;

export const isDraft = (name: string) => name.startsWith(DRAFT) && /^[\da-f-]{36}$/.test(name.slice(DRAFT.length));
export const isHead = (path: string) => path.endsWith('.head');
export const isLog = (path: string) => path.endsWith('.jsonl');

export class TransferCut extends LeaError {
  constructor() {
    super('The connection to the pod closed while files were on their way.', 'Try again: it goes on from there.');
  }
}

export function unlawful(): LeaError {
  return new LeaError('The pod sent what is no part of a transfer of files.', 'Run `lea build`, and try again.');
}

/** One call's streams. A record is its length (4 bytes) and JSON. */
export class Wire {
  readonly #input: Readable;
  readonly #chunks: AsyncIterator<Buffer>;
  readonly #output: Writable;
  #unread: Buffer = NOTHING;
  #unsent: Buffer[] = [];
  #unsentBytes = 0;

  constructor(input: Readable, output: Writable) {
    this.#input = input;
    this.#chunks = input[Symbol.asyncIterator]();
    this.#output = output;
  }

  async send(record: unknown, bytes: Buffer = NOTHING): Promise<void> {
    const text = Buffer.from(`....${JSON.stringify(record)}`);
    text.writeUInt32BE(text.length - 4);
    this.#unsent.push(text, bytes);
    this.#unsentBytes += text.length + bytes.length;
    if (this.#unsentBytes >= 64 * 1024) await this.#flush();
  }

  async endList(): Promise<void> {
    await this.send(null);
    await this.#flush();
  }

  async receive<T>(schema: z.ZodType<T>): Promise<T> {
    return parse(schema, await this.#record());
  }

  async *list<T>(schema: z.ZodType<T>): AsyncGenerator<T> {
    for (let count = 0, record = await this.#record(); record !== null; record = await this.#record()) {
      if (++count > 2 * MAX_ENTRIES) throw unlawful();
      yield parse(schema, record);
    }
  }

  async bytes(length: number): Promise<Buffer> {
    const parts = [this.#unread];
    for (let size = this.#unread.length; size < length; ) {
      const { done, value } = await this.#chunks.next();
      if (done) throw new TransferCut();
      parts.push(value);
      size += value.length;
    }
    const all = parts.length > 1 ? Buffer.concat(parts) : this.#unread;
    this.#unread = all.subarray(length);
    return all.subarray(0, length);
  }

  close(): void {
    this.#input.destroy();
    this.#output.destroy();
  }

  async #record(): Promise<unknown> {
    const length = (await this.bytes(4)).readUInt32BE();
    if (length > MAX_RECORD_BYTES) throw unlawful();
    const text = (await this.bytes(length)).toString();
    try {
      return JSON.parse(text);
    } catch {
      throw unlawful();
    }
  }

  #flush(): Promise<void> {
    const bytes = Buffer.concat(this.#unsent.splice(0));
    this.#unsentBytes = 0;
    return new Promise((resolve, reject) => {
      const cut = () => reject(new TransferCut());
      this.#output.once('close', cut).write(bytes, (error) => {
        this.#output.off('close', cut);
        if (error) cut();
        else resolve();
      });
    });
  }
}

function parse<T>(schema: z.ZodType<T>, record: unknown): T {
  const parsed = schema.safeParse(record);
  if (parsed.success) return parsed.data;
  const failure = failureSchema.safeParse(record).data?.failure;
  if (failure === undefined) throw unlawful();
  throw new LeaError(
    `The pod could not transfer files: ${failure.slice(0, 300).replace(/\p{C}/gu, '?')}.`,
    'See that its volume has room, and try again.',
  );
}
