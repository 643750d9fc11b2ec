import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32, deflateSync } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { ifPresent } from '../../../src/system/files.ts';
import type { World } from './world.ts';

/** Gives the world a notify-send, and gives what that has been asked to show. */
export function addDesktop(world: World): () => string {
  const shown = join(world.root, 'shown');
  world.write(join(world.root, 'bin/notify-send'), `#!/bin/sh\necho "$3: $4" >>${shown}`, 0o755);
  world.env.PATH = `${world.root}/bin:${world.env.PATH}`;
  return () => ifPresent(() => readFileSync(shown, 'utf8')) ?? '';
}

/** A real X server for one test, with xclip to own its selections. */
export async function startDesktop(world: World) {
  const server = spawn('Xvfb', ['-displayfd', '1', '-nolisten', 'tcp', '-noreset', '-screen', '0', '800x600x24']);
  onTestFinished(() => void server.kill());
  const env = { DISPLAY: `:${String((await once(server.stdout, 'data'))[0]).trim()}` };
  return {
    env,
    async copy(content: string | Buffer, type = 'UTF8_STRING', selection = 'clipboard') {
      const xclip = ['xclip', '-selection', selection, '-target', type];
      world.spawn([...xclip, '-quiet'], { env, input: content });
      const has = async () => (await world.spawn([...xclip, '-out'], { env, input: '' }).done).bytes();
      await expect.poll(async () => (await has()).equals(Buffer.from(content))).toBe(true);
    },
  };
}

/** A real compositor for one test. Gives the variables that lead to it. */
export async function startWayland(world: World) {
  const XDG_RUNTIME_DIR = world.mkdir(join(world.root, 'runtime'));
  const env = { XDG_RUNTIME_DIR, WLR_BACKENDS: 'headless', WLR_RENDERER: 'pixman' };
  world.spawn(['sway', '--config', world.write(join(world.root, 'sway.conf'), 'xwayland disable\n')], { env });
  const socket = () => readdirSync(XDG_RUNTIME_DIR).find((name) => /^wayland-\d+$/.test(name));
  await expect.poll(socket).toBeDefined();
  return { XDG_RUNTIME_DIR, WAYLAND_DISPLAY: socket() };
}

/** A square of noise, unlike any other. */
export function makePng(side = 16): Buffer {
  const number = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const chunk = (name: string, ...parts: Buffer[]) => {
    const body = Buffer.concat([Buffer.from(name), ...parts]);
    return Buffer.concat([number(body.length - 4), body, number(crc32(body))]);
  };
  const rows = Array.from({ length: side }, () => Buffer.concat([Buffer.of(0), randomBytes(3 * side)]));
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    chunk('IHDR', number(side), number(side), Buffer.of(8, 2, 0, 0, 0)),
    chunk('IDAT', deflateSync(Buffer.concat(rows))),
    chunk('IEND'),
  ]);
}
