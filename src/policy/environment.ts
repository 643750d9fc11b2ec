import { INSIDE, PROXY_URL } from './inside.ts';

export type Environment = Record<string, string>;
export type HostEnvironment = Readonly<Record<string, string | undefined>>;

const words = (text: string): string[] => text.trim().split(/\s+/);

// LC_* is also how people smuggle arbitrary values through ssh, so only the real categories pass.
const LOCALE = words(`
  LANG LANGUAGE LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES LC_MONETARY LC_NAME
  LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME`);
const TERMINAL = words(`
  TERM TERM_PROGRAM TERM_PROGRAM_VERSION TERMINAL_EMULATOR LC_TERMINAL LC_TERMINAL_VERSION VTE_VERSION KONSOLE_VERSION
  FORCE_HYPERLINK COLUMNS LINES`);
const COLOURS = words(`
  COLORTERM NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE COLORFGBG NODE_DISABLE_COLORS LS_COLORS GREP_COLORS GCC_COLORS
  JQ_COLORS`);
const HABITS = words('LESS LESSCHARSET MANWIDTH TIME_STYLE QUOTING_STYLE CI DO_NOT_TRACK SOURCE_DATE_EPOCH SHLVL');
const INHERITED = [...LOCALE, 'TZ', ...TERMINAL, ...COLOURS, ...HABITS];
const NAMES_HOST_PATH = /(^:?|[\s="']|(^|\s)-\w)(\/[\w.]|~\/|\$\{?(HOME|XDG_))/;
const SECRET_LOOKING = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|COOKIE|PRIVATE/i;

/** Whether a secret can be searched for. Any shorter, and a harmless text could hold it by chance. */
export function isDistinctive(secret: string): boolean {
  return secret.length >= 12;
}

export function looksSecret(name: string): boolean {
  return SECRET_LOOKING.test(name);
}

/** Whether an option or a value would send a program to a file that only the host has. */
export function namesHostPath(text: string): boolean {
  return NAMES_HOST_PATH.test(text);
}

/** The host variables that describe the user's terminal, language and habits. */
export function inheritedVariables(host: HostEnvironment): Environment {
  const inherited: Environment = { LANG: 'C.UTF-8' };
  for (const name of INHERITED) {
    const value = host[name];
    if (value && !namesHostPath(value)) inherited[name] = value;
  }
  // macOS's name for it, which Linux does not know.
  if (inherited.LC_CTYPE === 'UTF-8') inherited.LC_CTYPE = 'C.UTF-8';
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
