import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ensureStocked } from '../../agents/store.ts';
import { canSubstitute } from '../../config/names.ts';
import { agentStore } from '../../config/paths.ts';
import { downloadProxy } from '../../config/upstream.ts';
import { LeaError } from '../../errors.ts';
import { decideEgress } from '../../policy/egress.ts';
import { INSIDE } from '../../policy/inside.ts';
import { currentEgress } from '../../sandbox/proxy-policy.ts';
import type { Declared } from '../../workspace/detect/versions.ts';
import { removeCopy } from '../../workspace/tasks/copy.ts';
import type { Errand } from './errand.ts';
import { fetchWithMise, fetchWithNpm, MISE } from './managers.ts';
import { type Noted, note, recall } from './records.ts';
import { isPackageManager, satisfies, TOOLS, versionIn } from './tools.ts';
import type { Context, Wanted } from './wanted.ts';

/**
 * Asks the sandbox's own tool for its version, and unless that will do, fetches the declared one into the store. Each
 * tool has an errand of its own, so none can touch another's files. Throws a `LeaError` with the cause.
 */
export async function fetchVersion(context: Context, wanted: Wanted): Promise<void> {
  const { caller, launch, signal, withErrand } = context;
  const { paths } = caller;
  const directory = join(agentStore(paths), wanted.entry);
  // What a fetch that was killed has left.
  removeCopy(directory);
  mkdirSync(directory, { recursive: true });
  let fetched: Noted<'fetched'> | undefined;
  try {
    fetched = await withErrand({ caller, launch, fills: wanted.entry, signal }, async (errand) => {
      const release = await askOwn(context, wanted, errand);
      if (wanted.takesOwn && satisfies(release, wanted.declared)) return undefined;
      return download(context, wanted, errand).catch((error) => {
        const [refused, ...cures] = errand.refusals();
        if (!(error instanceof LeaError) || refused === undefined) throw error;
        throw new LeaError(`${error.message} (${refused})`, cures.join('; ').replace(/^to allow/, 'To allow'));
      });
    });
  } finally {
    if (!fetched) removeCopy(directory);
  }
  if (fetched) note(paths, 'fetched', wanted.entry, fetched);
}

async function askOwn({ caller: { paths } }: Context, { declared, own }: Wanted, errand: Errand) {
  const probe = TOOLS.get(declared.tool)?.probe;
  if (own.key === undefined || !probe) return null;
  const known = recall(paths, 'own', own.key);
  if (known) return known.release;
  const { code, stdout } = await errand.run(probe);
  const release = code === 0 ? versionIn(stdout) : null;
  note(paths, 'own', own.key, { release });
  return release;
}

async function download(context: Context, { declared, entry }: Wanted, errand: Errand): Promise<Noted<'fetched'>> {
  const { caller, launch, backend } = context;
  const { paths, report } = caller;
  const { tool, version, file } = declared;
  requireSource(context, declared);
  report.note(`fetching ${tool} ${version} for ${file}, once`);
  const store = canSubstitute(backend.name) ? INSIDE.agents : agentStore(paths);
  const order = { errand, declared, destination: join(store, entry), onProgress: report.note };
  const withMise = async () => {
    const access = { authorities: launch.plan.authorities, proxy: downloadProxy(launch.resolved, caller.env) };
    const modules = await ensureStocked({ ...caller, ...access }, MISE, launch.place.workspace);
    return fetchWithMise(order, join(store, modules, MISE.program), (name) => name in launch.resolved.settings.env.set);
  };
  const fetched = await (isPackageManager(tool) ? fetchWithNpm(order) : withMise());
  if (/^\d+(\.\d+)+$/.test(version) && !satisfies(fetched.release.replace(/[+-].*/, ''), declared))
    throw new LeaError(`its installer gave ${fetched.release}`, '');
  report.note(`fetched ${tool} ${fetched.release}`);
  return fetched;
}

/** Spares a download that is bound to be refused. */
function requireSource({ caller, launch }: Context, { tool }: Declared): void {
  const egress = currentEgress(caller.paths, launch, launch.resolved);
  if (egress.modelOnly) throw new LeaError('--model-only allows no download', 'Fetch it first, with: lea build');
  const { source } = TOOLS.get(tool) ?? {};
  const hasMirror = Object.keys(launch.resolved.settings.env.set).some((name) => /^(MISE_GO|RUSTUP)_/.test(name));
  const closed = source?.hosts.find((host) => !decideEgress({ host, port: 443 }, egress).allowed);
  if (source && closed && !hasMirror)
    throw new LeaError(`${closed} is not allowed`, `To allow it, run: lea egress allow --here ${source.preset}`);
}
