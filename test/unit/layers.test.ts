import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratch } from './support/files.ts';

const root = join(import.meta.dirname, '../..');

const IMPORTS = [
  ['config', '../cli/main.ts', 'imports-point-down'],
  ['backends/docker', '../../sandbox/plan.ts', 'imports-point-down'],
  ['library', '../doctor/doctor.ts', 'clients-stay-apart'],
  ['proxy', '../config/load.ts', 'programs-stand-alone'],
  ['guest', '../proxy/server.ts', 'programs-stand-alone'],
  ['monitor', '../guest/hook.ts', 'programs-stand-alone'],
  ['policy', 'node:fs', 'policy-does-no-io'],
  ['policy', '../system/lock.ts', 'policy-does-no-io'],
  ['sandbox', '../backends/docker/engine.ts', 'backends-are-whole'],
  ['config', '../policy/hosts.ts', undefined],
  ['sandbox', '../supervision/usage.ts', undefined],
  ['web', '../doctor/doctor.ts', undefined],
  ['proxy', '../system/lock.ts', undefined],
  ['proxy', './server.ts', undefined],
] as const;

const importing = (target: string) => `import { a } from '${target}';\n\nexport const b = a;\n`;

function lint(program: string, args: string[], config: string, files: Record<string, string>) {
  const cwd = scratch({ [config]: readFileSync(join(root, config)), ...files });
  return spawnSync(join(root, 'node_modules/.bin', program), [...args, 'src'], { cwd, encoding: 'utf8' });
}

it('the linter refuses each import that breaks a rule, and no other', () => {
  const probe = (folder: string, index: number) => `src/${folder}/probe-${index}.ts`;
  const files = IMPORTS.flatMap(([folder, target], index) => [
    [probe(folder, index), importing(target)],
    ...(target.startsWith('.') ? [[join('src', folder, target), 'export const a = 1;\n']] : []),
  ]);
  const { status, stdout } = lint('depcruise', [], '.dependency-cruiser.cjs', Object.fromEntries(files));
  const broken = [...stdout.matchAll(/error (\S+): (\S+)/g)].map(([, rule, file]) => `${file} ${rule}`);
  const expected = IMPORTS.flatMap(([folder, , rule], index) => (rule ? `${probe(folder, index)} ${rule}` : []));
  expect(broken.sort()).toEqual(expected.sort());
  expect(status).not.toBe(0);
}, 30_000);

it.each([
  ['noRestrictedImports', { 'src/web/page/probe.tsx': importing('../../cli/main.ts') }],
  ['noImportCycles', { 'src/one.ts': importing('./other.ts'), 'src/other.ts': importing('./one.ts') }],
])('Biome keeps the rest: %s', (rule, files) => {
  const { status, stderr } = lint('biome', ['lint', '--vcs-enabled=false'], 'biome.json', files);
  expect([status, stderr.includes(rule)]).toEqual([1, true]);
});
