import { Transform } from 'node:stream';

const MASK = '*';

/** A secret as a server might repeat it: as it is, inside JSON, or inside a URL. */
export function spellingsOf(secrets: string[]): string[] {
  const escaped = (secret: string) => JSON.stringify(secret).slice(1, -1);
  const spellings = secrets.flatMap((secret) => [
    secret,
    escaped(secret),
    escaped(secret).replaceAll('/', '\\/'),
    encodeURIComponent(secret),
  ]);
  return [...new Set(spellings)].filter(Boolean);
}

/** Keeps the length, so that a Content-Length stays true. */
export function redactText(text: string, secrets: string[]): string {
  return secrets.reduce((clean, secret) => clean.replaceAll(secret, MASK.repeat(secret.length)), text);
}

/** Masks secrets in a stream. It holds bytes back only while they could be the start of one. */
export function redactStream(secrets: string[]): Transform {
  let held = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const bytes = Buffer.concat([held, chunk]);
      for (const secret of secrets) {
        for (let at = bytes.indexOf(secret); at >= 0; at = bytes.indexOf(secret, at + 1))
          bytes.fill(MASK, at, at + secret.length);
      }
      const clear = bytes.length - Math.max(0, ...secrets.map((secret) => overlap(bytes, secret)));
      held = bytes.subarray(clear);
      done(null, clear > 0 ? bytes.subarray(0, clear) : undefined);
    },
    flush: (done) => done(null, held),
  });
}

/** The length of the longest end of `bytes` that begins `secret`. */
function overlap(bytes: Buffer, secret: string): number {
  const tail = bytes.toString('latin1', Math.max(0, bytes.length - secret.length));
  for (let at = tail.indexOf(secret.charAt(0)); at >= 0; at = tail.indexOf(secret.charAt(0), at + 1)) {
    if (secret.startsWith(tail.slice(at))) return tail.length - at;
  }
  return 0;
}
