import type { Environment } from './environment.ts';
import { INSIDE } from './inside.ts';

const directory = `${INSIDE.root}/trust`;

/** Where a sandbox, or the build of its image, finds the certificate authorities that lea adds. */
export const TRUST = {
  /** The sandbox's own and the company's, alone. */
  extra: `${directory}/extra.pem`,
  /** The usual ones too, since most clients take one file in place of their own list. */
  bundle: `${directory}/bundle.pem`,
  keystore: `${directory}/bundle.jks`,
  apt: `${directory}/apt.conf`,
} as const;

const BUNDLE_VARIABLES = [
  'SSL_CERT_FILE',
  'CURL_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'NPM_CONFIG_CAFILE',
  'PIP_CERT',
  'REQUESTS_CA_BUNDLE',
  'CARGO_HTTP_CAINFO',
  'AWS_CA_BUNDLE',
  'DENO_CERT',
  'GRPC_DEFAULT_SSL_ROOTS_FILE_PATH',
];

export function trustVariables(): Environment {
  return {
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, TRUST.bundle])),
    NODE_EXTRA_CA_CERTS: TRUST.extra,
    APT_CONFIG: TRUST.apt,
  };
}
