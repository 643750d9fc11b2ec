import { describe, expect, it } from 'vitest';
import { agentSpec, proxySpec } from '../../../../src/backends/docker/containers.ts';
import { EngineError } from '../../../../src/backends/docker/engine.ts';
import { namesOf } from '../../../../src/backends/docker/names.ts';
import { checkNestedEngine, explainMissingProfile, lacksTun } from '../../../../src/backends/docker/nested.ts';
import { recipesFor } from '../../../../src/backends/docker/recipes.ts';
import { chooseRuntime } from '../../../../src/backends/docker/runtime.ts';
import { complaint } from '../../support/errors.ts';
import { planFrom } from '../../support/plan.ts';

function specs(nested: boolean, runtime = 'default', SecurityOptions: string[] = []) {
  const limits = { NCPU: 4, MemTotal: 2 ** 33, CpuCfsQuota: true, MemoryLimit: true, PidsLimit: true };
  const engine = { ...limits, SecurityOptions, Runtimes: { runsc: {}, kata: {} } };
  const plan = planFrom(`{ nested: ${nested}, runtime: ${runtime} }`);
  const site = {
    engine,
    images: { agent: 'a', proxy: 'p' },
    runtime: chooseRuntime(runtime, engine),
    subnet: '10.213.0.8/29',
    names: namesOf('/state', 'shop'),
    labels: {},
  };
  return { agent: agentSpec(plan, site, []), proxy: proxySpec(plan, site) };
}

it.each([
  [true, ['name=apparmor'], ['apparmor=lea']],
  [true, [], []],
  [false, ['name=apparmor'], ['no-new-privileges']],
])('with nested %s on an engine with %j, gives the agent %j', (nested, engine, options) => {
  const { agent, proxy } = specs(nested, 'default', engine);
  expect(agent.HostConfig?.SecurityOpt).toEqual([...options, expect.stringMatching(/^seccomp=/)]);
  expect(proxy.HostConfig?.SecurityOpt).toEqual(specs(false).proxy.HostConfig?.SecurityOpt);
});

it("shares the sandbox's network under gVisor", () => {
  expect(specs(true, 'runsc').agent).toMatchObject({ Env: ['LEA_NESTED_NETWORK=shared'], HostConfig: { Devices: [] } });
});

it('keeps storage in memory under Kata', () => {
  const config = specs(true, 'kata').agent.HostConfig;
  expect(config?.Tmpfs).toHaveProperty(['/lea/nested']);
  expect(config?.Mounts?.map(({ Type }) => Type)).not.toContain('volume');
});

it('refuses a rootless engine', () => {
  expect(complaint(() => checkNestedEngine(true))).toContain('nested containers on a rootless engine');
});

it("adds Podman after the big layers and before setuid bits are cleared, in a series of the image's own", () => {
  const [plain, nested] = [false, true].map((wanted) => recipesFor(planFrom(`nested: ${wanted}`)).agent);
  expect(String(plain.files.Dockerfile)).not.toContain('podman');
  expect(String(nested.files.Dockerfile)).toMatch(/build-essential.*pnpm.* podman .*-perm \/6000/s);
  expect(nested.series).not.toBe(plain.series);
});

describe('a failed start', () => {
  const noProfile = new EngineError(400, 'unable to apply apparmor profile');
  const noTun = new EngineError(500, 'error gathering device information while adding custom device "/dev/net/tun"');

  it('gives the command that loads the AppArmor profile', () => {
    expect(complaint(() => explainMissingProfile(noProfile))).toMatch(/config\/apparmor\/lea'? .*apparmor_parser -r/);
    expect(() => explainMissingProfile(noTun)).toThrow(noTun);
  });

  it('is tried again only for want of a tun device', () => {
    expect([noTun, noProfile].map(lacksTun)).toEqual([true, false]);
  });
});
