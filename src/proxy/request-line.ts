import type { Duplex } from 'node:stream';
import type { ZodType } from 'zod';
import { parseStored } from '../system/files.ts';

const MOST_BYTES = 1024 ** 2;

/** Reads the guest's one line of JSON. Leaves the stream flowing, so that it shows when the guest has gone. */
export function readRequest<T>(client: Duplex, schema: ZodType<T>, patienceMs: number): Promise<T> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const settle = (request: T | undefined, otherwise: string) => {
      clearTimeout(timer);
      client.off('data', take);
      return request ? resolve(request) : reject(new Error(otherwise));
    };
    const take = (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MOST_BYTES) settle(undefined, 'it is too long.');
      else if (chunk.includes('\n')) settle(parseStored(Buffer.concat(chunks).toString(), schema), 'it is malformed.');
    };
    const unfinished = () => settle(undefined, 'it is unfinished.');
    const timer = setTimeout(unfinished, patienceMs);
    client.on('data', take).once('end', unfinished).once('close', unfinished).resume();
  });
}
