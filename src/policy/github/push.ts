import { explainRefusal, type Refusal, refuse } from '../verdict.ts';
import { isProtected } from './access.ts';

/** What a push asks for, ahead of its pack. Refs are in Latin-1, which keeps every byte. */
export interface Push {
  refs: string[];
  /** Those of `refs` that are not to be made anew, but moved or deleted. */
  replaced: string[];
  capabilities: string[];
}

export const FLUSH = '0000';
const MAX_COMMAND_BYTES = 4 * 1024 * 1024;
const MAX_PACKET_BYTES = 65_520;
// Fits the older side-band as well as side-band-64k.
const BAND_BYTES = 995;

const ID = '(?:[0-9a-f]{40}|[0-9a-f]{64})';
const NO_ID = /^0+$/;
const SHALLOW = new RegExp(`^shallow ${ID}\n?$`);
const COMMAND = new RegExp(`^(${ID}) (${ID}) (refs/[!-~\x80-\xff]{1,1024})(?:\0([ -~]*))?\n?$`);
const ODD_REF = /\/[/.]|\.\.|[/.]$|[~^:?*[\\]|@\{/;

/** Reads the start of a push. Undefined until all of its commands are there. A line of unknown meaning refuses it. */
export function parsePush(bytes: Buffer): Push | Refusal | undefined {
  const push: Push = { refs: [], replaced: [], capabilities: [] };
  for (let at = 0; at + 4 <= bytes.length; ) {
    const size = bytes.toString('latin1', at, at + 4);
    if (size === FLUSH) return push;
    const length = /^[0-9a-f]{4}$/.test(size) ? Number.parseInt(size, 16) : 0;
    if (length <= 4 || length > MAX_PACKET_BYTES) return refuse('bad-request', "it is not in git's format");
    if (at + length > MAX_COMMAND_BYTES) return refuse('bad-request', 'it changes too many refs at once');
    if (at + length > bytes.length) break;
    const line = bytes.toString('latin1', at + 4, at + length);
    at += length;
    if (SHALLOW.test(line)) continue;
    // A certificate holds commands of its own, which may be split across lines.
    if (line.startsWith('push-cert')) return refuse('bad-request', 'signed pushes are not passed on');
    const [, from = '', to = '', ref, capabilities] = COMMAND.exec(line) ?? [];
    if (ref === undefined || ODD_REF.test(ref)) return refuse('bad-request', 'one of its commands cannot be read');
    push.refs.push(ref);
    if (!NO_ID.test(from) || NO_ID.test(to)) push.replaced.push(ref);
    if (capabilities !== undefined) push.capabilities = capabilities.split(' ');
  }
  return undefined;
}

/** A forced push looks like any other. But the server makes a ref that is said to be new only if it has none of that name. */
export function checkPush({ refs, replaced }: Push, protectedBranches: string[]): Refusal | undefined {
  if (refs.some((ref) => isProtected(ref, protectedBranches)))
    return refuse('protected-branch', 'it changes a protected branch; push another branch and open a pull request');
  if (!replaced.some((ref) => /^refs\/tags\//i.test(ref))) return undefined;
  return refuse('protected-branch', 'it moves or deletes a tag; push a new tag, or do this from the host');
}

/** The answer in which git sees every ref as rejected. Undefined for a client that has asked for no report. */
export function rejectionReport({ refs, capabilities }: Push, refusal: Refusal): Buffer | undefined {
  if (!capabilities.some((name) => name.startsWith('report-status'))) return undefined;
  const lines = ['unpack ok\n', ...refs.map((ref) => `ng ${ref} ${explainRefusal('this push', refusal)}\n`)];
  const report = lines.map(packet).join('') + FLUSH;
  if (!capabilities.some((name) => name.startsWith('side-band'))) return Buffer.from(report, 'latin1');
  const pieces = report.match(new RegExp(`.{1,${BAND_BYTES}}`, 'gs')) ?? [];
  return Buffer.from(pieces.map((piece) => packet(`\x01${piece}`)).join('') + FLUSH, 'latin1');
}

function packet(line: string): string {
  return (line.length + 4).toString(16).padStart(4, '0') + line;
}
