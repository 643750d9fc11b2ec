import { spawnSync } from 'node:child_process';
import { createHmac, generateKeyPairSync, sign } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { AgentConversation } from '../../../src/policy/ssh/agent.ts';
import { Identity, isSignedBy, sshStrings } from '../../../src/policy/ssh/keys.ts';
import { formatKnownHosts, keysFor } from '../../../src/policy/ssh/known-hosts.ts';
import { SSH_KEY } from '../../../src/protocol/policy.ts';
import { serveSshAgent } from '../../../src/proxy/ssh-agent.ts';
import { scratch } from '../support/files.ts';
import {
  bytes,
  chunkSizes,
  consult,
  cut,
  fuzz,
  fuzzAsync,
  joined,
  mutated,
  mutatedBytes,
  oneOf,
  repeated,
} from './support.ts';

const newSecret = () =>
  generateKeyPairSync('ed25519').privateKey.export({ format: 'der', type: 'pkcs8' }).toString('base64');
const raw = (text: string) => Buffer.from(text, 'base64url');

/** SSH's form of a number: no leading zero, but for one that keeps it positive. */
function mpint(number: Buffer): Buffer {
  const digits = number.subarray(number.findIndex((byte) => byte > 0));
  return digits[0] < 0x80 ? digits : Buffer.concat([Buffer.of(0), digits]);
}

function ecdsaServer(bits: number, hash: string) {
  const { privateKey: key } = generateKeyPairSync('ec', { namedCurve: `P-${bits}` });
  const [{ x, y }, type] = [key.export({ format: 'jwk' }), `ecdsa-sha2-nistp${bits}`];
  return {
    publicKey: sshStrings(type, `nistp${bits}`, Buffer.concat([Buffer.of(4), raw(x), raw(y)])),
    sign(data: Buffer) {
      const pair = sign(hash, data, { key, dsaEncoding: 'ieee-p1363' });
      return sshStrings(type, sshStrings(...cut(pair, [pair.length / 2]).map(mpint)));
    },
  };
}

function rsaServer() {
  const { privateKey: key } = generateKeyPairSync('rsa', { modulusLength: 1024 });
  const { e, n } = key.export({ format: 'jwk' });
  return {
    publicKey: sshStrings('ssh-rsa', mpint(raw(e)), mpint(raw(n))),
    sign: (data: Buffer) => sshStrings('rsa-sha2-256', sign('sha256', data, key)),
  };
}

const secret = newSecret();
const own = new Identity(secret);
const servers = [new Identity(newSecret()), rsaServer(), ecdsaServer(256, 'sha256'), ecdsaServer(521, 'sha512')];

it("a server's signature holds for its own data and no other, with every kind of key", () => {
  const check = ([server, data]) => {
    const signature = server.sign(data);
    expect(isSignedBy(server.publicKey, signature, data)).toBe(true);
    expect(isSignedBy(server.publicKey, signature, Buffer.concat([data, Buffer.of(0)]))).toBe(false);
  };
  fuzz(fc.tuple(fc.constantFrom(...servers), bytes()), check, 0.3);
});

describe('the SSH agent', () => {
  const [FAILURE, SIGNED] = [5, 14];
  const session = Buffer.alloc(32, 7);
  const pinned = servers
    .slice(0, 3)
    .map(({ publicKey }, index) => ({ host: `s${index}.test`, key: publicKey.toString('base64') }));
  const message = (type: number, ...fields) => Buffer.concat([Buffer.of(type), sshStrings(...fields)]);
  const binds = servers.map((server) =>
    message(27, 'session-bind@openssh.com', server.publicKey, session, server.sign(session)),
  );
  const login = Buffer.concat([sshStrings(session), Buffer.of(50)]);
  const request = message(13, own.publicKey, Buffer.concat([login, sshStrings('git', 'ssh-connection')]));
  const conversation = fc.tuple(mutatedBytes(fc.constantFrom(...binds)), mutatedBytes(fc.constant(request)));
  const answers = (messages: Buffer[]) => {
    const agent = new AgentConversation();
    return messages.map((each) => agent.answer(each, own, pinned));
  };

  it('signs a login to each pinned server', () => {
    expect(binds.map((bind) => answers([bind, request])[1].signedFor)).toEqual([
      's0.test',
      's1.test',
      's2.test',
      undefined,
    ]);
  });

  it('signs nothing but a login to the session that a pinned server has signed', () => {
    const check = ([bind, asked]) => {
      const [, { reply, signedFor }] = answers([bind, asked]);
      if (reply[0] !== SIGNED)
        return expect([signedFor, asked[0] === 11 || reply[0] === FAILURE]).toEqual([undefined, true]);
      const server = servers[pinned.findIndex(({ host }) => host === signedFor)];
      expect(bind.includes(sshStrings(server.publicKey, session))).toBe(true);
      expect(asked.subarray(1 + 4 + own.publicKey.length + 4).indexOf(login)).toBe(0);
    };
    fuzz(conversation, check, 2);
  });

  it('answers each message once, however the stream is cut', async () => {
    const context = { policy: () => ({ secrets: { [SSH_KEY]: secret }, hostKeys: pinned }), record() {} };
    const check = async ([messages, sizes]) => {
      const written = [];
      const client = new Duplex({
        readableObjectMode: true,
        read() {},
        write: (chunk, _encoding, done) => written.push(chunk) && done(),
      });
      for (const chunk of [...cut(sshStrings(...messages), sizes), null]) client.push(chunk);
      await serveSshAgent(context, client);
      expect(written).toEqual(answers(messages).map(({ reply }) => sshStrings(reply)));
    };
    await fuzzAsync(fc.tuple(conversation, chunkSizes), check, 0.3);
  });
});

describe('known_hosts', () => {
  const HOSTS = ['a.test', '[a.test]:2222', 'b.a.test'];
  const keys = [own, servers[0]].map(({ publicKey }) => publicKey.toString('base64'));
  const salt = Buffer.alloc(20, 1);
  const hashed = (host: string) =>
    `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(host).digest('base64')}`;
  const name = oneOf(...HOSTS, 'A.Test', 'c.test', '*.test', '!a.test', '!*.A.test', '!?.test');
  const names = oneOf(fc.array(name, { minLength: 1, maxLength: 3 }).map(String), oneOf(...HOSTS).map(hashed));
  const marker = oneOf('', '', '', '', ' ', '#', '# ', '@revoked ', '@cert-authority ');
  const file = repeated(
    joined(marker, names, oneOf(' ', '\t'), 'ssh-ed25519 ', oneOf(...keys), oneOf('\n', '\r\n', ' me\n')),
    1,
    5,
  );

  it.skipIf(spawnSync('ssh-keygen', ['-F', 'host', '-f', '/dev/null']).status !== 1)(
    'gives only keys that real ssh-keygen finds for the host (needs ssh-keygen, and a user that it knows)',
    () => {
      const root = scratch();
      const check = ([host, text]) => {
        writeFileSync(join(root, 'known'), text);
        const found = consult(root, ['ssh-keygen', '-F', host, '-f', 'known']).output.toString().split('\n');
        const hasLine = (key, start) => found.some((line) => start.test(line) && line.includes(key));
        for (const { key } of keysFor(host, text))
          expect([hasLine(key, /^\s*[^#@\s]/), hasLine(key, /^@revoked/)]).toEqual([true, false]);
      };
      fuzz(
        fc.tuple(oneOf(...HOSTS), file).filter(([host, text]) => keysFor(host, text).length > 0),
        check,
        0.25,
      );
    },
  );

  it('is written back as one line a key, which reads the same again', () => {
    fuzz(fc.tuple(oneOf(...HOSTS), mutated(file, '|1|', '@revoked ')), ([host, text]) => {
      const found = keysFor(host, text);
      expect(keysFor(host, formatKnownHosts(found))).toEqual(found);
      expect(formatKnownHosts(found).split('\n')).toHaveLength(found.length + 1);
    });
  });
});
