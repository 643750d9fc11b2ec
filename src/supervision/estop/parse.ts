import { LeaError } from '../../errors.ts';
import { normaliseHost } from '../../policy/hosts.ts';
import { STOP_LEVELS, type Stop, type StopChoice } from '../../policy/stops.ts';

export function parseStop(word = 'kill-all', text?: string): Stop {
  const { level = 'kill-all', name } = parseChoice(word, text);
  if (level === 'kill-all' || level === 'network') return { level };
  if (name !== undefined) return { level, name };
  throw new LeaError(
    `Name the ${level} to stop.`,
    'For example: lea estop domain example.org, lea estop tool git',
    'usage',
  );
}

export function parseChoice(word?: string, text?: string): StopChoice {
  if (word === undefined) return {};
  const level = STOP_LEVELS.find((each) => each === word.toLowerCase());
  if (!level) throw new LeaError(`${word} is not a level of stop.`, `Use one of: ${STOP_LEVELS.join(', ')}`, 'usage');
  if (text === undefined) return { level };
  if (level === 'domain') return { level, name: parseDomain(text) };
  if (level === 'tool') return { level, name: parseTool(text) };
  throw new LeaError(`${level} takes no name.`, 'It concerns every sandbox. Leave the name out.', 'usage');
}

/** Someone in a hurry pastes a URL. The stop covers its host, on every port. */
function parseDomain(text: string): string {
  const bare = text.trim().replace(/^[a-z][\w+.-]*:\/\/([^/?#]*).*$/i, '$1');
  const host = normaliseHost(bare) ?? normaliseHost(bare.replace(/^\*?\./, '').replace(/:\d+$/, ''));
  if (host !== undefined) return host;
  throw new LeaError('That is not a domain.', 'Give one like example.org, or cut all with: lea estop network', 'usage');
}

function parseTool(text: string): string {
  if (/^\w[\w.+:-]{0,199}$/.test(text)) return text;
  throw new LeaError('That is not the name of a tool or command.', 'Give one word, such as git or WebFetch.', 'usage');
}
