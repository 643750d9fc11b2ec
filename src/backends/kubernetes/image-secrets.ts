import { namesSecret } from '../../agents/host-settings/redact.ts';
import { LeaError } from '../../errors.ts';
import type { ImagePlan } from '../image.ts';

const LOGIN_IN_URL = /:\/\/[^/\s]+@/;
const HARMLESS = /^(true|false|)$/;

/** A build's arguments stay in an image's history, and a feature's options in its layers, for whoever can pull it. */
export function refuseSecrets({ args, features }: ImagePlan): void {
  const given = [
    ['image.args', args] as const,
    ...Object.values(features).map((one) => ['image.features', one] as const),
  ];
  for (const [setting, values] of given) {
    for (const [name, value] of Object.entries(values)) {
      if (!LOGIN_IN_URL.test(value) && (!namesSecret(name) || HARMLESS.test(value))) continue;
      throw new LeaError(
        `${name} in ${setting} looks like a secret, and whoever can pull the image could read it, so nothing was pushed.`,
        'Build that part yourself, and name the result in image.base. If it is no secret, set it in a Dockerfile.',
      );
    }
  }
}
