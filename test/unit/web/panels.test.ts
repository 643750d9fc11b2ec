import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { findPaths } from '../../../src/config/paths.ts';
import { diagnoseSandbox } from '../../../src/doctor/doctor.ts';
import { Journal } from '../../../src/protocol/journal.ts';
import { sandboxFiles, sandboxId } from '../../../src/sandbox/identity.ts';
import { allowRefused } from '../../../src/supervision/egress/allow-refused.ts';
import { standingOf } from '../../../src/supervision/egress/standing.ts';
import { Overseer } from '../../../src/supervision/overview.ts';
import { dailyUsage } from '../../../src/supervision/usage.ts';
import { TrafficWatch } from '../../../src/web/traffic.ts';
import { scratch } from '../support/files.ts';
import { egressPolicy } from '../support/policy.ts';

const UNLISTED = {
  type: 'egress',
  actor: 'sandbox',
  action: 'connect',
  result: 'refused',
  rule: 'not-listed',
  host: 'a.example',
  port: 443,
  fix: 'lea egress allow a.example',
};
const POST = { ...UNLISTED, method: 'POST', path: '/up' };
const UPLOAD = { ...POST, rule: 'read-only', fix: 'lea egress allow a.example --method POST --path /up' };
const offers = (entry?: string) => ({ allowed: false, entry });

function setUp(settings = '') {
  const home = scratch();
  const env = { HOME: home, LEA_HOME: join(home, 'lea') };
  const paths = findPaths(env, home);
  const put = (path: string, content: string | object) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o600 });
  };
  put(paths.configFile, settings);
  const add = (configFile?: string) => {
    const workspace = scratch();
    const files = sandboxFiles(paths, sandboxId(workspace));
    const overrides = { configFile, variables: {}, flags: {} };
    put(files.record, {
      version: 1,
      place: { workspace },
      backend: { name: 'bubblewrap', endpoint: 'none' },
      overrides,
    });
    mkdirSync(files.log);
    const log = (name, events: object[]) => {
      const journal = new Journal(files.log, name);
      for (const event of events)
        journal.append({ version: 1, time: new Date().toISOString(), sandbox: files.id, ...event });
      journal.close();
    };
    return { ...files, workspace, write: log };
  };
  return { paths, put, add, caller: { env, paths, cwd: home, report: { note() {}, warn() {} } } };
}

test.each([
  ['an unlisted host', UNLISTED, {}, offers('a.example')],
  ['a host allowed since', UNLISTED, { allow: ['a.example'] }, { allowed: true }],
  ['a host denied since', UNLISTED, { deny: ['a.example'] }, { ...offers(), reason: 'egress.deny has a.example' }],
  ['a denial lifted since', { ...UNLISTED, rule: 'denied', fix: undefined }, {}, offers('a.example')],
  ['an upload', UPLOAD, { presets: ['a.example'] }, offers('POST a.example/up')],
  ['an upload that a pattern covers now', UPLOAD, { rules: ['POST a.example/*'] }, { allowed: true }],
  ['an upload to a host that is read-only now', POST, { rules: ['read a.example'] }, offers('POST a.example/up')],
  ['a foreign credential', { ...POST, rule: 'credential', fix: undefined }, { allow: ['a.example'] }, offers()],
])('the refusal of %s stands by the rules as they are', (_name, event, policy, standing) => {
  expect(standingOf(event, egressPolicy(policy))).toMatchObject(standing);
});

test("a refusal outlasts 600 allowed requests, is counted once, and another sandbox's lost settings spoil only its row", async () => {
  const { caller, add } = setUp();
  const [good, bad] = [add(), add('/nowhere/lea.yaml')];
  good.write('refusals', [UNLISTED]);
  bad.write('refusals', [UNLISTED]);
  good.write(
    'events',
    Array.from({ length: 600 }, (_, at) => ({ ...UNLISTED, result: 'allowed', host: `${at}.example` })),
  );
  const watch = new TrafficWatch(caller);
  const refusalOf = ({ id }) =>
    watch.look().rows.find(({ event }) => event.result === 'refused' && event.sandbox === id);

  await expect.poll(() => watch.look().isLoading).toBe(false);
  expect(refusalOf(good)).toMatchObject({ count: 1, now: offers('a.example') });
  expect(refusalOf(bad).now).toContain(`The rules of ${bad.id} cannot be read`);
  good.write('refusals', [UNLISTED]);
  await expect.poll(() => refusalOf(good).count).toBe(2);
  expect(watch.look(60_000)).toBe(watch.look(60_000));
});

test.each(['a.example', 'POST a.example/up', 'www.a.example'])('allowing %s lifts no denial', async (entry) => {
  const settings = 'egress: { deny: [a.example] }\n';
  const { caller, paths, add } = setUp(settings);
  await expect(allowRefused(caller, add().id, entry)).rejects.toThrow('egress.deny has a.example');
  expect(readFileSync(paths.configFile, 'utf8')).toBe(settings);
});

test('each day has the budget that it had, today has the present one, and a fault spoils one row', () => {
  const { paths, put, add } = setUp('budget: { tokensPerDay: 50 }');
  const [good, lost, damaged] = [add(), add('/nowhere/lea.yaml'), add()];
  const rows = [{ provider: 'p', model: 'm', calls: 1, input: 120, output: 0, cacheRead: 0, cacheWrite: 0 }];
  put(join(good.log, 'usage-2026-03-01.json'), { version: 1, rows });
  put(join(good.log, 'usage-2026-03-02.json'), { version: 1, rows, budget: 1000 });
  put(join(good.log, 'usage-2026-03-03.json'), { version: 1, rows, budget: 100 });
  put(join(damaged.log, 'usage-2026-03-03.json'), '{');

  const all = dailyUsage(paths, 3, Date.UTC(2026, 2, 3));

  const of = ({ id }) => all.find(({ sandbox }) => sandbox === id);
  expect(of(good).days).toMatchObject([null, 1000, 50].map((budget) => ({ tokens: 120, budget })));
  expect(of(lost).cause).toContain('/nowhere/lea.yaml');
  expect(of(damaged).cause).toContain('usage-2026-03-03.json');
});

test('a sandbox whose risks cannot be read is named, and views share one look', async () => {
  const { caller, put, add } = setUp();
  const [, bad] = [add(), add()];
  put(join(bad.directory, 'risks/watches/run.json'), '{');
  const overseer = new Overseer(caller);

  await expect
    .poll(() => overseer.look().unchecked)
    .toEqual([{ sandbox: bad.id, reason: expect.stringContaining('run.json') }]);
  expect(overseer.look().sandboxes).toHaveLength(2);
  expect(overseer.look(60_000)).toBe(overseer.look(60_000));
});

test('the doctor fails a sandbox whose workspace has gone', async () => {
  const { caller, add } = setUp();
  const { id, workspace } = add();
  rmSync(workspace, { recursive: true });
  expect(await diagnoseSandbox(caller, id)).toMatchObject([
    { status: 'fail', cause: expect.stringContaining(workspace) },
  ]);
});
