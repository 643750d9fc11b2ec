import { INSIDE } from '../../policy/inside.ts';
import { installed } from '../../system/installation.ts';
import type { Scene } from '../native/scene.ts';

const PRELOAD = `${INSIDE.root}/fetch.cjs`;

/** The sandbox has the host's Node. If that is too old for NODE_USE_ENV_PROXY, a preloaded script stands in. */
export function withFetchSupport(scene: Scene): Scene {
  if (process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) return scene;
  const script = { source: installed('image/helpers/firejail-fetch.cjs'), target: PRELOAD, writable: false };
  return {
    ...scene,
    mounts: [...scene.mounts, script],
    variables: { ...scene.variables, NODE_OPTIONS: `--require=${PRELOAD}` },
  };
}
