import { LeaError } from '../../errors.ts';
import { type ImagePlan, UnknownPackages } from '../image.ts';
import type { Recipe } from './recipes.ts';

export interface Failure {
  /** The last lines that the build printed. */
  recent: string[];
  /** The engine's own word. */
  last: string;
}

const UNKNOWN_TO = {
  apt: /^E: (?:Unable to locate package (\S+)|Package '(\S+)' has no installation|Version '\S+' for '(\S+)')/,
  dnf: /^(?:No match for argument: (\S+)|error: No package matches '(\S+)'|No package (\S+) available)/,
};
const HINTS: [RegExp, string][] = [
  [/no active session|secret \S+: not found|no SSH key/, 'lea gives a build no secret and no SSH agent. '],
  [/resolve source metadata/, 'The engine fetches that image, with its own proxy and certificate settings. '],
  [/checksum.*not found/, 'A build is sent what is in image.context, without .git and what .dockerignore lists. '],
];
const NETWORK =
  "Check that the engine can reach its registries (a company's network may need egress.upstreamProxy and caCertificates)";

export function explainFailure({ role, custom }: Recipe, image: ImagePlan, { recent, last }: Failure): LeaError {
  const withOutput = (cause: string) => [cause, ...recent, last].join('\n  ');
  if (custom) {
    const fix = 'Correct that file, which image.dockerfile names, then run: lea build';
    const hint = HINTS.find(([pattern]) => pattern.test(last))?.[1] ?? '';
    return new LeaError(withOutput(`${image.dockerfile} could not be built:`), hint + fix);
  }
  const said = (kind: string) => recent.findLast((line) => line.startsWith(`lea: ${kind}: `))?.slice(kind.length + 7);
  const unfit = /"\/bin\/sh".*no such file/.test(last) ? 'no-shell' : said('unfit');
  if (unfit) return explainUnfit(image, unfit);
  if (said('feature')) {
    const output = recent.filter((line) => !/^(lea: |Step \d|Removing intermediate)/.test(line));
    const cause = [`A feature could not be installed: ${said('feature')}.`, ...output].join('\n  ');
    return new LeaError(cause, `Check its reference and options in image.features. ${NETWORK}, then run: lea build`);
  }
  const asked = image.packages.map((name) => name.split('=')[0]);
  for (const [manager, pattern] of Object.entries(UNKNOWN_TO)) {
    const names = recent
      .map((line) => pattern.exec(line)?.slice(1).join('') ?? '')
      .filter((name) => asked.includes(name));
    // apt misses packages when it could not fetch one of its lists.
    if (names.length > 0 && !recent.some((line) => line.includes('failed to download'))) {
      return new UnknownPackages(manager, names);
    }
  }
  const fix = `${NETWORK} and that the image settings are right, then run: lea build`;
  return new LeaError(withOutput(`The ${role} image could not be built:`), fix);
}

function explainUnfit({ base, dockerfile }: ImagePlan, words: string): LeaError {
  const [kind, setting] = words.split(' ');
  const subject = dockerfile === null ? `image.base, ${base},` : `The image that ${dockerfile} makes`;
  const otherBase = 'Use its Debian, Ubuntu or Fedora variant, such as a tag with -slim or -trixie.';
  switch (kind) {
    case 'musl':
      return new LeaError(`${subject} has musl, as Alpine does, and lea and the agents need glibc.`, otherBase);
    case 'no-shell':
      return new LeaError(`${subject} has no /bin/sh.`, otherBase);
    case 'no-manager':
    case 'no-apt':
      return new LeaError(
        `${subject} has ${kind === 'no-apt' ? 'no apt' : 'neither apt nor dnf'}, which ${setting} needs.`,
        'Use a base from Debian or Ubuntu, or add the programs in a Dockerfile and remove that setting.',
      );
    default:
      return new LeaError(
        `${subject} cannot run lea's Node: it is too old, lacks libstdc++, or is for another processor.`,
        'Use one with glibc 2.28 or later and libstdc++, as in Debian 10, Ubuntu 20.04, RHEL 8 and what came after.',
      );
  }
}
