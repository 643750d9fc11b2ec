import type { Duplex } from 'node:stream';
import { type Answer, decode, encode, type Packet, RECURSION_AVAILABLE, RECURSION_DESIRED } from 'dns-packet';
import { type Lists, leadOf } from '../policy/lookups.ts';

const HEADER_BYTES = 12;
/** Where the header counts the questions, and after them the other records. */
const COUNTS = { questions: 4, others: 6 };
const MAX_QUERY_BYTES = 4096;
const NO_SUCH_NAME = 3;
const TTL_SECONDS = 60;

/** Answers a DNS query from what it is given, and asks nobody. `address` leads to the proxy. Undefined for nonsense. */
export function answerQuery(bytes: Buffer, address: string, lists: Lists): Buffer | undefined {
  const query = readQuery(bytes);
  const [question] = query?.questions ?? [];
  if (query?.type !== 'query' || !question) return undefined;
  const { name, type } = question;
  const lead = leadOf(name, lists);
  const answers: Answer[] = [];
  if (lead !== 'nowhere' && type === 'A')
    answers.push({ name, type, ttl: TTL_SECONDS, data: lead === 'proxy' ? address : '127.0.0.1' });
  if (lead === 'loopback' && type === 'AAAA') answers.push({ name, type, ttl: TTL_SECONDS, data: '::1' });
  const flags = RECURSION_DESIRED | RECURSION_AVAILABLE | (lead === 'nowhere' ? NO_SUCH_NAME : 0);
  return encode({ type: 'response', id: query.id, flags, questions: [question], answers });
}

/** Only its one question is parsed. */
function readQuery(bytes: Buffer): Packet | undefined {
  if (bytes.length < HEADER_BYTES || bytes.readUInt16BE(COUNTS.questions) !== 1) return undefined;
  try {
    return decode(Buffer.from(bytes).fill(0, COUNTS.others, HEADER_BYTES));
  } catch {
    return undefined;
  }
}

/** Answers the one query that a guest passes on. */
export async function serveLookup(guest: Duplex, answer: (query: Buffer) => Buffer | undefined): Promise<void> {
  let query = Buffer.alloc(0);
  for await (const chunk of guest.iterator({ destroyOnReturn: false })) {
    query = Buffer.concat([query, chunk]);
    if (query.length > MAX_QUERY_BYTES) return void guest.destroy();
  }
  guest.end(answer(query) ?? '');
}
