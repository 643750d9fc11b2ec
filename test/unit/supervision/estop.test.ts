import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TOTP } from 'otpauth';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findPaths } from '../../../src/config/paths.ts';
import { decideEgress, decideEndpoint } from '../../../src/policy/egress.ts';
import { NO_STOPS } from '../../../src/policy/stops.ts';
import { SSH_KEY } from '../../../src/protocol/policy.ts';
import { underStops } from '../../../src/proxy/stop-watch.ts';
import { awaitProxies } from '../../../src/supervision/estop/enforce.ts';
import { engage, resume, stopStatus } from '../../../src/supervision/estop/estop.ts';
import { refuseIfStopped } from '../../../src/supervision/estop/guard.ts';
import { beginEnrolment, confirmEnrolment, removeEnrolment } from '../../../src/supervision/estop/otp.ts';
import { parseStop } from '../../../src/supervision/estop/parse.ts';
import { scratch } from '../support/files.ts';
import { proxyPolicy } from '../support/policy.ts';

const giving = (code?: string) => async () => code;

function user(files = {}) {
  const home = scratch(files);
  const env = { HOME: home, LEA_HOME: home };
  return { env, cwd: home, paths: findPaths(env, home), report: { note() {}, warn() {} } };
}

async function enrolled() {
  vi.useFakeTimers({ toFake: ['Date'], now: 1_800_000_000_000 });
  onTestFinished(() => void vi.useRealTimers());
  const caller = user();
  const { secret } = await beginEnrolment(caller, giving());
  const code = () => new TOTP({ secret }).generate();
  const later = () => vi.setSystemTime(Date.now() + 30_000);
  expect(stopStatus(caller.paths).otp).toBe('none');
  await confirmEnrolment(caller, code());
  await engage(caller, parseStop());
  later();
  return { caller, secret, code, later };
}

test('stops add up and are lifted one by one', async () => {
  const caller = user();
  const stops = [
    parseStop('domain', 'https://A.test:8443/x'),
    parseStop('domain', '*.b.test'),
    parseStop('tool', 'git'),
  ];
  await Promise.all([...stops, parseStop('network')].map((stop) => engage(caller, stop)));
  refuseIfStopped(caller.paths);
  await resume(caller, [{ level: 'domain', name: 'a.test' }], giving());
  expect(stopStatus(caller.paths)).toMatchObject({ all: false, network: true, domains: ['b.test'], tools: ['git'] });
});

test.each([['netwrok'], ['domain'], ['domain', '*'], ['network', 'x'], ['tool', 'a b']])(
  '%s %s is wrong usage',
  (...words) => {
    expect(() => parseStop(...words)).toThrow(expect.objectContaining({ kind: 'usage' }));
  },
);

test.each([{ 'state/stop/stop.json': '{' }, { 'state/stop/stop.json/x': '' }, { 'state/stop': 'x' }])(
  'damage means kill-all until a resume mends it: %j',
  async (files) => {
    const caller = user(files);
    expect(() => refuseIfStopped(caller.paths)).toThrow(expect.objectContaining({ code: 'estop' }));
    await resume(caller, [{}], giving());
    expect(stopStatus(caller.paths)).toMatchObject({ all: false, damaged: false });
  },
);

test('a silent proxy is named', async () => {
  const caller = user();
  await engage(caller, parseStop('network'));
  mkdirSync(join(caller.paths.state, 'sandboxes/shop/seal'), { recursive: true });
  writeFileSync(join(caller.paths.state, 'sandboxes/shop/seal/key'), '');
  expect(await awaitProxies(caller, 0)).toMatchObject([{ id: 'shop' }]);
});

test('a stop beats every rule, and takes the SSH key away', () => {
  const open = proxyPolicy({ allow: ['*'], internal: ['db.a.test'], hostPorts: [443], secrets: { [SSH_KEY]: 'k' } });
  const verdicts = (stops) =>
    ['a.test', 'db.a.test', 'nota.test', 'localhost'].map((host) => {
      const { egress } = underStops(open, { ...NO_STOPS, ...stops });
      const target = { host, port: 443 };
      return decideEgress(target, egress).allowed || decideEndpoint(target, true, egress).allowed;
    });
  expect(verdicts({ tools: ['git'] })).toEqual([true, true, true, true]);
  expect(verdicts({ domains: ['a.test'] })).toEqual([false, false, true, true]);
  expect(verdicts({ network: true })).not.toContain(true);
  expect(underStops(open, { ...NO_STOPS, network: true }).secrets).toEqual({});
});

test('resuming, enrolling again and removing need a code, each good once', async () => {
  const { caller, secret, code, later } = await enrolled();
  expect(readFileSync(join(caller.paths.state, 'otp/otp.json'), 'utf8')).not.toContain(secret);
  await expect(resume(caller, [{}], giving())).rejects.toThrow('needs a code');
  await expect(beginEnrolment(caller, giving())).rejects.toThrow('needs a code');
  await resume(caller, [{}], giving(code()));
  expect(stopStatus(caller.paths).all).toBe(false);
  await expect(removeEnrolment(caller, giving(code()))).rejects.toThrow('has been used');
  later();
  await removeEnrolment(caller, giving(code()));
  expect(stopStatus(caller.paths).otp).toBe('none');
});

test('guesses made side by side are all counted', async () => {
  const { caller, code, later } = await enrolled();
  const guess = () => resume(caller, [{}], giving('wrong')).catch((error) => error.message);
  const answers = await Promise.all(Array.from({ length: 6 }, guess));
  expect(answers.filter((answer) => answer === 'That code is wrong.')).toHaveLength(3);
  await expect(resume(caller, [{}], giving(code()))).rejects.toThrow('Too many');
  later();
  expect((await resume(caller, [{}], giving(code()))).lifted).toHaveLength(1);
});

test("damage to the authenticator's files fails closed, with a way out", async () => {
  const { caller, code } = await enrolled();
  writeFileSync(join(caller.paths.state, 'otp/otp.key'), 'x');
  await engage(caller, parseStop('network'));
  await expect(resume(caller, [{}], giving(code()))).rejects.toThrow('damaged');
  rmSync(join(caller.paths.state, 'otp'), { recursive: true });
  expect((await resume(caller, [{}], giving())).lifted).toHaveLength(2);
});
