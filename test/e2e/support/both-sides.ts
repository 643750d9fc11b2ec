import { join } from 'node:path';
import { expect } from 'vitest';
import { pack, TAR } from './private-registry.ts';
import { World } from './world.ts';

export const NAMES = ['one', 'two', 'three', 'four'];
const QUIET = 'export YARN_ENABLE_TELEMETRY=0 YARN_ENABLE_IMMUTABLE_INSTALLS=0 UV_OFFLINE=1 PIP_NO_INDEX=1';

/** A world with small packages in `packs/`, and the programs in `bin` on both sides. Each side's script must succeed. */
export function worldWith(backend: string, bin?: string) {
  const world = new World({ backend, config: { workspace: { mounts: bin ? [join(bin, '..')] : [] } } });
  for (const name of NAMES) {
    const manifest = JSON.stringify({ name, version: '1.0.0' });
    const files = { 'package/package.json': manifest, 'package/index.js': `console.log('${name}')` };
    world.write(`packs/${name}.tgz`, pack(TAR, files));
  }
  const side = (run: (script: string) => ReturnType<World['lea']>) => async (script: string) => {
    const result = await run(`set -e; ${QUIET} PATH=${bin ? `${bin}:` : ''}$PATH P=$PWD/packs; ${script}`);
    expect(result.code, `${script}\n${result.stdout}${result.stderr}`).toBe(0);
    return result.stdout;
  };
  return {
    world,
    host: side((script) => world.onHost(script)),
    inside: side((script) => world.inside(script)),
    task: side((script) => world.lea(['run', '--quiet', '--task', 'try', 'bash', '-c', script])),
  };
}
