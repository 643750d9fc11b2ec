// A program that uses the library as an agent loop would. It prints nothing, and fails by an assertion.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { LeaError, openSandbox } from 'lea';

const [hostFile] = process.argv.slice(2);
const messages = [];
await assert.rejects(openSandbox({ allow: ['not a host'] }), LeaError);
const sandbox = await openSandbox({ onMessage: ({ text }) => messages.push(text) });

const bytes = randomBytes(300_000);
await sandbox.writeFile('a dir/-bytes', bytes);
assert.deepEqual(readFileSync('a dir/-bytes'), bytes);

const aborting = new AbortController();
const script = 'echo x >/tmp/left; cat; echo "$PWD $WORD"; echo oops >/dev/stderr; touch ../.envrc; exit 3';
const stalled = () => new Promise(() => {});
const [read, exited, timedOut, aborted] = await Promise.all([
  sandbox.readFile('a dir/-bytes'),
  sandbox.exec(script, { cwd: 'a dir', env: { WORD: 'a,b=c' }, stdin: 'in\n' }),
  sandbox.exec(['yes'], { timeoutMs: 1_000, onStdout: stalled, maxOutputBytes: 0 }),
  sandbox.exec('setsid sleep 987 & echo up; wait', { signal: aborting.signal, onStdout: () => aborting.abort() }),
  assert.rejects(sandbox.readFile('link'), /Could not read link/),
  assert.rejects(sandbox.exec(['true'], { cwd: '..' }), /not in the workspace/),
  sandbox.writeFile('link', 'changed').catch((error) => assert(error instanceof LeaError)),
]);
assert.deepEqual(read, bytes);
const stdout = `in\n${sandbox.workspace}/a dir a,b=c\n`;
assert.deepEqual(exited, { outcome: 'exited', exitCode: 3, stdout, stderr: 'oops\n', truncated: false });
assert.deepEqual([timedOut.outcome, timedOut.exitCode, timedOut.stdout], ['timed-out', null, '']);
assert.deepEqual([aborted.outcome, aborted.stdout], ['aborted', 'up\n']);
assert.equal(readFileSync(hostFile, 'utf8'), 'private');
assert.match(messages.join('\n'), /risky changes.*\.envrc/s);

const later = await sandbox.exec('cat /tmp/left; grep -la "98[7]" /proc/[0-9]*/cmdline; sleep 600 &');
assert.equal(later.stdout, 'x\n');

const last = await sandbox.exec('echo up; sleep 600', { onStdout: () => void sandbox.close() });
assert.equal(last.outcome, 'aborted');
await sandbox[Symbol.asyncDispose]();
await assert.rejects(sandbox.exec('true'), /has been closed/);
assert.deepEqual([process.listenerCount('SIGINT'), process.listenerCount('SIGTERM')], [0, 0]);
