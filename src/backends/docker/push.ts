import { LeaError } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import type { Reporter } from '../../system/reporter.ts';
import { readBuildOutput } from './build-output.ts';
import { type Login, registryOf } from './credentials.ts';
import { type Engine, EngineError } from './engine.ts';

const SILENCE_MS = 10_000;
const AGAIN = 'then run: lea build --backend kubernetes';

/** Gives the image's digest in the registry. */
export async function pushImage(engine: Engine, name: string, login: Login, report: Reporter): Promise<string> {
  report.note(`pushing ${name}`);
  const output = await engine
    .push(name, login)
    .catch((error) => Promise.reject(error instanceof EngineError ? explainPush(name, login, error.message) : error));
  let [sent, kept, lastShown] = [0, 0, performance.now()];
  let digest: string | undefined;
  const tally = () => `layers sent: ${sent}, already there: ${kept}`;
  for await (const told of readBuildOutput(output)) {
    if ('failure' in told) throw explainPush(name, login, told.failure);
    if (told.line === 'Pushed') sent++;
    if (/^(Layer already exists|Already exists|Mounted from)/.test(told.line)) kept++;
    digest = /: digest: (sha256:[0-9a-f]{64}) /.exec(told.line)?.[1] ?? digest;
    if (performance.now() - lastShown < SILENCE_MS) continue;
    report.note(`  ${told.line.startsWith('Retrying') ? 'retrying' : 'still pushing'} (${tally()})`);
    lastShown = performance.now();
  }
  if (digest === undefined) throw explainPush(name, login, 'the push was cut short');
  report.note(`  ${tally()}`);
  return digest;
}

export function explainPush(name: string, login: Login, said: string): LeaError {
  const registry = registryOf(name);
  const failure = (cause: string, fix: string) =>
    new LeaError(`${cause}:\n  ${plainText(said.slice(0, 500))}`, `${fix}, ${AGAIN}`);
  if (/HTTP response to HTTPS client/.test(said)) {
    const fix =
      "Give it a certificate. Or list it under insecure-registries in Docker's daemon.json, and likewise on the nodes";
    return failure(`${registry} speaks only plain HTTP`, fix);
  }
  if (/x509|certificate/.test(said)) {
    const fix = `Put its authority's certificate in /etc/docker/certs.d/${registry}/ca.crt`;
    return failure(`The Docker engine does not trust the certificate of ${registry}`, fix);
  }
  if (/denied|unauthori[sz]ed|forbidden|authentication required|auth credentials|authorization failed/i.test(said)) {
    return login.username || login.identitytoken
      ? failure(
          `${registry} does not let your login push ${name}`,
          `Check that the repository exists and that you may write to it, or renew the login (docker login ${registry})`,
        )
      : failure(`${registry} wants a login, and Docker has none for it`, `Log in (docker login ${registry})`);
  }
  if (/dial tcp|no such host|timeout|deadline exceeded|connection re|proxyconnect|\bEOF\b/i.test(said)) {
    const fix = "Check kubernetes.registry, your network and the engine's own proxy settings";
    return failure(`The Docker engine cannot reach ${registry}`, fix);
  }
  const fix =
    'Check that kubernetes.registry has the repositories lea-agent and lea-proxy, with tags that can be replaced';
  return failure(`${name} could not be pushed`, fix);
}
