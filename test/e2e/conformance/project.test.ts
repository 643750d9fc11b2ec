import { describe, expect, test } from 'vitest';
import { read } from '../support/checkout.ts';
import { FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const portFor = (backend: string) => 21_400 + BACKENDS.indexOf(backend);

describe.each(BACKENDS)('on %s', (backend) => {
  test("a dev container's settings work inside, and .lea.yaml counts only as it was trusted", async () => {
    const world = new World({ backend });
    const port = portFor(backend);
    const devcontainer = {
      containerEnv: { GREETING: 'hello' },
      forwardPorts: [port],
      initializeCommand: 'touch ran-on-host',
      postCreateCommand: 'echo $LEA_SANDBOX >>created; echo noise',
      postStartCommand: 'test -e ready && echo >>started',
    };
    world.write('.devcontainer.json', JSON.stringify(devcontainer));
    world.write('.nvmrc', 'system\n');
    const init = await world.lea(['init', '--project', '--yes']);
    expect(init.stdout).toMatch(/node +system +\.nvmrc.*initializeCommand +it runs on the host/s);
    expect(read(world, '.lea.yaml')).toContain(`publish: ["${port}"]`);

    const first = await world.inside(
      'echo $GREETING; touch ready; echo "egress: { allow: [team.example] }" >>.lea.yaml',
    );
    expect(first).toMatchObject({ stdout: 'hello\n', stderr: expect.stringMatching(/noise.*exited with 1/s) });
    const server = world.start(['run', 'python3', '-m', 'http.server', String(port)]);
    const fetched = () => world.onHost(`curl -s localhost:${port}/created localhost:${port}/started`);
    await expect.poll(async () => (await fetched()).stdout).toMatch(/^app-\w+\n\n$/);
    expect(server.stderr()).toContain('changed since you trusted it');

    const allows = async () => (await world.lea(['egress', 'check', 'https://team.example'])).code === 0;
    expect(await world.lea(['trust'])).toMatchObject({ code: 1, stdout: expect.stringContaining('+egress: { allow') });
    expect(await allows()).toBe(false);
    expect((await world.lea(['trust', '--yes'])).stdout).toMatch(/team\.example +may be sent anything/);
    expect(await allows()).toBe(true);
    expect((await world.onHost('ls')).stdout).toBe('created\nready\nstarted\n');
  });
});

test("a dev container's Dockerfile and feature are built from the trusted copy", {
  ...FULL,
  timeout: 900_000,
}, async () => {
  const world = new World();
  const devcontainer = {
    build: { dockerfile: 'Dockerfile', context: '..', args: { WORD: 'built' } },
    features: { './own': {} },
  };
  world.write('.devcontainer/devcontainer.json', JSON.stringify(devcontainer));
  world.write(
    '.devcontainer/Dockerfile',
    'FROM node:24-trixie-slim\nARG WORD\nCOPY note /note\nRUN echo $WORD >>/note\n',
  );
  world.write('.devcontainer/own/devcontainer-feature.json', '{ "id": "own", "version": "1.0.0" }');
  world.write('.devcontainer/own/install.sh', '#!/bin/sh\necho featured >>/note\n', 0o755);
  world.write('note', 'trusted\n');
  expect((await world.lea(['init', '--yes'])).stdout).toContain('lea trust');
  expect(await world.inside('true')).toMatchObject({ code: 125, stderr: expect.stringContaining('lea trust') });
  await world.lea(['trust', '--yes']);
  world.write('note', 'planted\n');
  expect(await world.inside('cat /note')).toMatchObject({
    stdout: 'trusted\nbuilt\nfeatured\n',
    stderr: expect.stringContaining('still counts: note'),
  });
});
