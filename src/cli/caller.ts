import { findPaths } from '../config/paths.ts';
import type { Caller } from '../sandbox/target.ts';
import { createReporter } from './output.ts';

export function currentCaller({ quiet = false }: { quiet?: boolean } = {}): Caller {
  const cwd = process.cwd();
  return { env: process.env, cwd, paths: findPaths(process.env, cwd), report: createReporter(quiet) };
}
