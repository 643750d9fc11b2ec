import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT } from './lab.mjs';

const PER_DIRECTORY = 20;

/** One file in fifty is ignored data. Gives what runs a program there. */
export function makeRepository(workspace, files) {
  for (let file = 0; file < files; file++) {
    const top = file < files / 50 ? 'data' : `package-${Math.floor(file / 1000)}`;
    const directory = join(workspace, top, `module-${Math.floor(file / PER_DIRECTORY)}`);
    if (file % PER_DIRECTORY === 0) mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, `file-${file}.js`), `export const value = ${file};\n`);
  }
  mkdirSync(join(workspace, 'node_modules'));
  writeFileSync(join(workspace, '.gitignore'), 'node_modules/\ndata/\ndist/\n*.log\n');
  return commitAll(workspace);
}

/** A real project: lea's own files, with its node_modules. */
export function copyOfLea(workspace) {
  const tracked = execFileSync('git', ['ls-files', '-z'], { cwd: CHECKOUT }).toString().split('\0').filter(Boolean);
  for (const path of tracked) cpSync(join(CHECKOUT, path), join(workspace, path));
  execFileSync('cp', ['-a', `${CHECKOUT}/node_modules/.`, join(workspace, 'node_modules')]);
  return commitAll(workspace);
}

function commitAll(workspace) {
  const run = (program, ...args) =>
    execFileSync(program, args, { cwd: workspace, env: { PATH: process.env.PATH, HOME: workspace } });
  run('git', 'init', '-q');
  // Into one pack, as in a clone.
  run('git', '-c', 'core.bigFileThreshold=1', 'add', '.');
  run('git', '-c', 'user.name=bench', '-c', 'user.email=bench@example.com', '-c', 'gc.auto=0', 'commit', '-qm', 'All');
  run('git', 'repack', '-adq', '--window=0');
  return run;
}
