import { LeaError } from '../../errors.ts';
import type { EngineFacts } from './engine.ts';

/** `gvisor` and `kata` put a second kernel between the sandbox and the host's. */
export type RuntimeFamily = 'host-kernel' | 'gvisor' | 'kata';

export interface Runtime {
  name: string;
  family: RuntimeFamily;
  /** Its program, or the type of its containerd shim, as the engine has them. */
  path: string | undefined;
  type: string | undefined;
  args: string[];
  options: Record<string, unknown>;
}

/** The runtime that the `runtime` setting stands for on an engine. */
export function chooseRuntime(wanted: string, engine: EngineFacts): Runtime {
  const known = engine.Runtimes ?? {};
  const name = wanted === 'default' ? (engine.DefaultRuntime ?? 'runc') : wanted;
  if (wanted !== 'default' && !Object.hasOwn(known, name)) {
    const fix = `It knows ${Object.keys(known).sort().join(', ')}. docs/reference/backends.md#runtimes tells how to add one.`;
    throw new LeaError(`The engine knows no runtime named ${name}.`, fix);
  }
  const { path, runtimeType: type, runtimeArgs: args = [], options = {} } = known[name] ?? {};
  const says = [name, path?.split('/').at(-1), type].join(' ');
  const family = /runsc|gvisor/i.test(says) ? 'gvisor' : /kata/i.test(says) ? 'kata' : 'host-kernel';
  return { name, family, path, type, args, options };
}

/** The proxy stays on the host's kernel, even where the engine's default is a second one. */
export function proxyRuntime(engine: EngineFacts): string | undefined {
  return chooseRuntime('default', engine).family === 'host-kernel' ? undefined : 'runc';
}
