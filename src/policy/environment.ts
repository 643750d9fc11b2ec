import { INSIDE, PROXY_URL } from './inside.ts';

export type Environment = Record<string, string>;
export type HostEnvironment = Readonly<Record<string, string | undefined>>;

const INHERITED = /^(TERM|COLORTERM|TERM_PROGRAM(_VERSION)?|NO_COLOR|FORCE_COLOR|LANG|LANGUAGE|LC_[A-Z]+|TZ|CI)$/;
// LC_* is also how people smuggle arbitrary values through ssh, so only the real categories pass.
const LOCALE = /^LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)$/;
const SECRET_LOOKING = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|COOKIE|PRIVATE/i;

/** Whether a secret can be searched for. Any shorter, and a harmless text could hold it by chance. */
export function isDistinctive(secret: string): boolean {
  return secret.length >= 12;
}

export function looksSecret(name: string): boolean {
  return SECRET_LOOKING.test(name);
}

/** The few host variables that describe the user's terminal and language. */
export function inheritedVariables(host: HostEnvironment): Environment {
  const inherited: Environment = { LANG: 'C.UTF-8' };
  for (const [name, value] of Object.entries(host)) {
    if (value && INHERITED.test(name) && (!name.startsWith('LC_') || LOCALE.test(name))) inherited[name] = value;
  }
  return inherited;
}

/** Points clients at the proxy, for everything but the sandbox's own loopback and the proxy itself. */
export function proxyVariables(): Environment {
  const direct = `localhost,127.0.0.1,::1,0.0.0.0,${INSIDE.proxyHost}`;
  return {
    HTTP_PROXY: PROXY_URL,
    HTTPS_PROXY: PROXY_URL,
    NO_PROXY: direct,
    http_proxy: PROXY_URL,
    https_proxy: PROXY_URL,
    no_proxy: direct,
    NODE_USE_ENV_PROXY: '1',
  };
}

const JAVA_PROXY = [
  ...['http', 'https'].flatMap((scheme) => [
    `${scheme}.proxyHost=${INSIDE.proxyHost}`,
    `${scheme}.proxyPort=${INSIDE.proxyPort}`,
  ]),
  `http.nonProxyHosts=localhost|127.*|[::1]|0.0.0.0|${INSIDE.proxyHost}`,
  // Maven 3.9 ignores the others without this.
  'aether.connector.http.useSystemProperties=true',
];

/** A JVM reads none of the usual variables. This one reaches them all, Maven's and Gradle's too. */
export function javaVariables(trustStore: string, namesProxy = false): Environment {
  const properties = [...(namesProxy ? JAVA_PROXY : []), `javax.net.ssl.trustStore=${trustStore}`];
  return { JAVA_TOOL_OPTIONS: properties.map((property) => `-D${property}`).join(' ') };
}
