/** What stands where a secret stood. */
export const LEFT_OUT = 'left-out-by-lea';

const SECRET_WORD = /(key|token|secret|passw(or)?d|passphrase|credential|authorization|cookie|bearer)s?$/;
const SECRET_ABBREVIATION = /^(auth|pass|pwd?|pat|sig|signature|dsn)$/;
// These say where a secret is, or how many tokens there are.
const ABOUT_A_SECRET = /^(file|path|dir|var|url|mode|type|limit|max)$/;

const ISSUED =
  /\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)(?=[\w.-]*[\dA-Z])[\w.-]{12,}/g;
const VALUE = String.raw`"[^"]*"|'[^']*'|[^\s"'&;]+`;
const SCHEME = /\b((?:Bearer|Basic) +)([^\s"']+)/g;
const ASSIGNMENT = new RegExp(String.raw`(?<![\w-])(?=([\w-]+)(=|["']?: *)(${VALUE}))`, 'g');
const FLAG = new RegExp(String.raw`(?<!\S)(?=(--?[\w-]+)( +)(?!-)(${VALUE}))`, 'g');
const URLS = /\b([a-z][a-z\d+]*:\/\/)([^\s/"']*@|[^\s/:"']*:(?!\d+(?:[/?#]|$))[^\s"']*@)?([^\s/?#"']*)([^\s"']*)/gi;
// As curl takes a login. Two numbers are a uid and a gid.
const USER_AND_PASSWORD = /((?<!\S)(?:-u|--user)[ =]+["']?[^\s:"'$]+:)(?!\d+(?:\s|$)|\$)[^\s"']+/g;

export function namesSecret(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, '$1_$2')
    .toLowerCase()
    .split(/[^a-z]+/);
  const isSecret = (word: string) => SECRET_WORD.test(word) || SECRET_ABBREVIATION.test(word);
  return words.some(isSecret) && !words.some((word) => ABOUT_A_SECRET.test(word));
}

/** `$NAME` or `${NAME}`: the agent fills it in from the sandbox's environment. */
export function isReference(text: string): boolean {
  return /^["']?((Bearer|Basic) +)?\$(\w+|\{\w+\})["']?$/.test(text);
}

/** A command line, an argument or a URL, without whatever in it looks like a secret. */
export function redact(text: string): string {
  const withoutShapes = text
    .replace(URLS, (_url, scheme: string, login = '', host: string, rest: string) => {
      return `${scheme}${login === 'git@' ? login : ''}${host}${rest.replace(/[\w%+-]{20,}/g, unlessReadable)}`;
    })
    .replace(USER_AND_PASSWORD, `$1${LEFT_OUT}`)
    .replace(ISSUED, LEFT_OUT)
    .replace(SCHEME, (whole, scheme: string, value: string) => (isReference(value) ? whole : scheme + LEFT_OUT))
    .replace(/(?<![^\s"'=])[\w+-][\w+/-]{19,}=*(?![^\s"'])/g, unlessReadable);
  return [ASSIGNMENT, FLAG].reduce(withoutNamedValues, withoutShapes);
}

export function redactArguments(args: string[]): string[] {
  return args.map((argument, index) => {
    const flag = /^--?[\w-]+$/.exec(args[index - 1] ?? '')?.[0];
    const isSecret = flag !== undefined && namesSecret(flag) && !argument.startsWith('-') && !isReference(argument);
    return isSecret ? LEFT_OUT : redact(argument);
  });
}

/** The patterns only look ahead, so that a pair inside another's value is found too. Last first keeps the offsets. */
function withoutNamedValues(text: string, pattern: RegExp): string {
  return [...text.matchAll(pattern)].reduceRight((result, { index, 1: name = '', 2: joint = '', 3: value = '' }) => {
    if (!namesSecret(name) || isReference(value) || /^(Bearer|Basic|\*\)?)$/.test(value)) return result;
    const start = index + name.length + joint.length;
    return result.slice(0, start) + result.slice(start).replace(new RegExp(VALUE), LEFT_OUT);
  }, text);
}

/** A generated token changes between letters and digits far more often than a name does. */
function unlessReadable(word: string): string {
  return (word.match(/[a-z]\d|\d[a-z]/gi) ?? []).length >= 4 ? LEFT_OUT : word;
}
