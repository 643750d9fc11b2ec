import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkPush, parsePush, rejectionReport } from '../../../../src/policy/github/push.ts';
import { refuse } from '../../../../src/policy/verdict.ts';
import { seeded } from '../../fuzz/support.ts';

const [OLD, NEW, ZERO] = ['a', 'b', '0'].map((digit) => digit.repeat(40));
const PROTECTED = ['main', 'release/*', 'v1.0'];
const SEEDED = seeded(10);

const packet = (line: string) => (line.length + 4).toString(16).padStart(4, '0') + line;
const body = (...lines: string[]) => Buffer.from(`${lines.map(packet).join('')}0000`, 'latin1');
const update = (ref: string) => `${OLD} ${NEW} ${ref}`;

function judge(bytes: Buffer): string {
  const push = parsePush(bytes);
  if (!push) return 'incomplete';
  return ('code' in push ? push : checkPush(push, PROTECTED))?.reason ?? 'passes';
}

test.each([
  ['a probe', body(), 'passes'],
  ['another branch', body(`${update('refs/heads/main-2')}\0 report-status`), 'passes'],
  ['a new tag of that name', body(`${ZERO} ${NEW} refs/tags/main`), 'passes'],
  ['a tag that is moved', body(update('refs/tags/v1')), 'moves or deletes a tag'],
  ['a tag that is deleted', body(`${ZERO} ${ZERO} refs/tags/v1`), 'moves or deletes a tag'],
  ['a dot, which is no wildcard', body(update('refs/heads/v1x0')), 'passes'],
  ['a name in UTF-8', body(update('refs/heads/caf\xc3\xa9')), 'passes'],
  ['an update', body(update('refs/heads/main')), 'protected'],
  ['a line break', body(`${update('refs/heads/main')}\n`), 'protected'],
  ['another case', body(update('refs/heads/MAIN')), 'protected'],
  ['a deletion', body(`${OLD} ${ZERO} refs/heads/main`), 'protected'],
  ['a creation', body(`${ZERO} ${NEW} refs/heads/release/2/x`), 'protected'],
  ['a later command', body(`shallow ${OLD}`, update('refs/heads/x'), update('refs/heads/main')), 'protected'],
  ['SHA-256 ids', body(`${'a'.repeat(64)} ${'b'.repeat(64)} refs/heads/main`), 'protected'],
  ['a certificate', body('push-cert\0 report-status', update('refs/heads/main')), 'signed pushes'],
  ['HEAD', body(update('HEAD')), 'cannot be read'],
  ['a doubled slash', body(update('refs/heads//main')), 'cannot be read'],
  ['a dot segment', body(update('refs/tags/../heads/main')), 'cannot be read'],
  ['two commands in a line', body(`${update('refs/heads/x')}\n${update('refs/heads/main')}`), 'cannot be read'],
  ['a delimiter', Buffer.from('0001'), "git's format"],
  ['a length that is no number', Buffer.from('+00a'), "git's format"],
  ['endless commands', body(...Array(50_000).fill(update('refs/heads/x'))), 'too many'],
])('%s', (_name, bytes, outcome) => {
  expect(judge(bytes)).toContain(outcome);
});

test('no verdict comes before the last command, and the pack has no say', () => {
  const refs = fc.array(fc.constantFrom('refs/heads/main', 'refs/heads/x', 'refs/notes/x'), { minLength: 1 });
  fc.assert(
    fc.property(refs, fc.nat(), fc.uint8Array(), (names, cut, pack) => {
      const bytes = body(...names.map(update));
      expect(judge(bytes.subarray(0, cut % bytes.length))).toBe('incomplete');
      expect(judge(Buffer.concat([bytes, pack])) === 'passes').toBe(!names.includes('refs/heads/main'));
    }),
    SEEDED,
  );
});

test('damage to the bytes around a protected ref never lets it pass', () => {
  const first = `${update('refs/heads/x')}\0 report-status`;
  const whole = body(first, update('refs/heads/main'));
  const place = fc.nat(whole.indexOf('refs/heads/main') - 1);
  fc.assert(
    fc.property(fc.array(fc.tuple(place, fc.nat(255)), { maxLength: 3 }), (edits) => {
      const bytes = Buffer.from(whole);
      for (const [at, value] of edits) bytes[at] = value;
      expect(judge(bytes)).not.toBe('passes');
    }),
    SEEDED,
  );
});

test('a report rejects every ref, in the form that the client asked for', () => {
  const report = (...capabilities: string[]) =>
    rejectionReport({ refs: ['refs/heads/a'], capabilities }, refuse('protected-branch', 'no'))?.toString();
  const plain = body('unpack ok\n', 'ng refs/heads/a lea refused this push: no.\n').toString();
  expect(report('report-status')).toBe(plain);
  expect(report('report-status-v2', 'side-band-64k')).toBe(body(`\x01${plain}`).toString());
  expect(report()).toBeUndefined();
});
