import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { unescape as percentDecode } from 'node:querystring';
import type { DownloadProxy } from '../../config/upstream.ts';
import { LeaError } from '../../errors.ts';
import type { Environment } from '../../policy/environment.ts';
import { TRUST } from '../../policy/trust.ts';
import { installed } from '../../system/installation.ts';
import { trustFiles } from '../system-files.ts';
import type { Engine } from './engine.ts';

export interface Relay {
  /** For the build to join, since the relay asks for no password on that network's loopback. */
  network: string;
  /** The builder keeps arguments with these names out of its cache keys and the image's history. */
  variables: Environment;
  /** For BuildKit, which joins no container's network. They hold a password that lasts as long as the relay. */
  bridgeVariables: Environment;
  stop(): Promise<void>;
}

const PORT = 3128;
/** Longer than any build. The relay ends its container sooner, when the launcher goes. */
const LIFETIME_SECONDS = 2 * 60 * 60;

/**
 * A build argument shows in `docker inspect` of each step's container. So the build is given this relay, and only the
 * relay is told the company proxy's login, on its stdin.
 */
export async function startRelay(
  engine: Engine,
  image: string,
  proxy: DownloadProxy,
  authorities: string[],
  servesBridge: boolean,
): Promise<Relay> {
  const name = `lea-build-relay-${randomBytes(6).toString('hex')}`;
  const stop = () => engine.removeContainer(name);
  const guest = servesBridge ? `build:${randomBytes(16).toString('hex')}` : undefined;
  let address: string | undefined;
  try {
    const id = await engine.createContainer({
      name,
      Image: image,
      Entrypoint: ['sleep', String(LIFETIME_SECONDS)],
      User: '65534:65534',
      HostConfig: {
        Init: true,
        AutoRemove: true,
        CapDrop: ['ALL'],
        SecurityOpt: ['no-new-privileges'],
        ReadonlyRootfs: true,
      },
    });
    await engine.startContainer(id);
    address = Object.values((await engine.inspectContainer(id))?.NetworkSettings.Networks ?? {})[0]?.IPAddress;
    const stream = await engine.startExec(name, {
      Cmd: ['node', '--input-type=module', '--eval', readFileSync(installed('image/helpers/relay.mjs'), 'utf8')],
      AttachStdin: true,
      AttachStdout: true,
    });
    await new Promise((resolve, reject) => {
      const fail = () => reject(new LeaError('The relay to egress.upstreamProxy did not start.', 'Run: lea build'));
      // The engine closes only its own half, and the other would keep lea from exiting.
      stream.on('end', () => stream.destroy());
      stream.on('data', resolve).on('error', fail).on('close', fail);
      stream.write(`${JSON.stringify({ ...settingsFor(proxy.url, authorities), guest })}\n`);
    });
  } catch (error) {
    await stop();
    throw error;
  }
  const variablesFor = (url: string) => ({ http_proxy: url, https_proxy: url, no_proxy: proxy.direct });
  return {
    network: `container:${name}`,
    variables: variablesFor(`http://127.0.0.1:${PORT}`),
    bridgeVariables: variablesFor(`http://${guest}@${address}:${PORT}`),
    stop,
  };
}

function settingsFor({ origin, username, password }: URL, authorities: string[]) {
  const login = username && Buffer.from(percentDecode(`${username}:${password}`)).toString('base64');
  return { origin, login, ca: trustFiles(authorities)[TRUST.bundle]?.toString(), port: PORT };
}
