import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { installed } from '../../system/installation.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';

const PRELOAD = `${INSIDE.root}/fetch.cjs`;

/** The sandbox has the host's Node. If that is too old for NODE_USE_ENV_PROXY, a preloaded script stands in. */
export function fetchSupport(): { mounts: Mount[]; variables: Environment } {
  if (process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) return { mounts: [], variables: {} };
  return {
    mounts: [{ source: installed('image/helpers/fetch.cjs'), target: PRELOAD, writable: false }],
    variables: { NODE_OPTIONS: `--require=${PRELOAD}` },
  };
}
