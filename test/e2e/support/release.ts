import { chmodSync, existsSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE, CHECKOUT, exec } from './testbed.ts';

const LAST_RELEASE = 'f3ea0d8e0bf882900c919f57c4ef706c6f9ea9c3';

/** The directory of the last release, built from git history with the dependencies of its own lock file. */
export async function lastRelease(): Promise<string> {
  const built = join(CACHE, `release-${LAST_RELEASE}`);
  if (existsSync(built)) return built;
  await exec('git', ['cat-file', '-e', `${LAST_RELEASE}^{commit}`], { cwd: CHECKOUT }).catch((cause) => {
    const message = `This clone lacks the last release, ${LAST_RELEASE}. If it is shallow, run: git fetch --unshallow`;
    throw new Error(message, { cause });
  });
  // Built aside, so that an interrupted build is never taken for a whole one.
  const draft = mkdtempSync(`${built}.`);
  try {
    const there = { cwd: draft };
    await exec('git', ['archive', `--output=${join(draft, 'source.tar')}`, LAST_RELEASE], { cwd: CHECKOUT });
    await exec('tar', ['-xf', 'source.tar'], there);
    await exec('npm', ['ci', '--ignore-scripts', '--include=dev', '--prefer-offline', '--no-audit'], there);
    await exec('npm', ['run', 'build'], there);
    for (const name of ['source.tar', 'node_modules']) rmSync(join(draft, name), { recursive: true });
    chmodSync(draft, 0o755);
    // Another run of the suite may have been quicker.
    if (!existsSync(built)) renameSync(draft, built);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return built;
}
