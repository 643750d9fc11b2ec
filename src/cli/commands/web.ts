import { createInterface } from 'node:readline';
import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { parsePort } from '../../policy/hosts.ts';
import { openInBrowser } from '../../web/browser.ts';
import { askForLink } from '../../web/links.ts';
import { serveWeb } from '../../web/server.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf } from '../grammar.ts';
import { print } from '../output.ts';
import { wantsTerminal } from '../terminal.ts';

const USUAL_PORT = '8414';

export function register(program: Command): void {
  define(program, {
    usage: 'web',
    summary: 'see and steer every sandbox in a browser',
    options: [
      new Option('--port <number>', 'the port on 127.0.0.1, or 0 for any; 8414 by default'),
      new Option('--link', 'print a new link to the lea web that is running'),
      new Option('--open', 'open the page in your browser'),
    ],
    examples: ['lea web --open', 'lea web --port 9000', 'lea web --link'],
  }).action((_options, self) => web(optionsOf(self)));
}

/** The server keeps it running until it is interrupted. */
async function web(options: { port?: string; link?: boolean; open?: boolean }): Promise<void> {
  const port = options.port === '0' ? 0 : parsePort(options.port ?? USUAL_PORT);
  if (port === undefined) throw new LeaError(`${options.port} is not a port.`, 'Give --port a number.', 'usage');
  const caller = currentCaller();
  const server = options.link ? undefined : await serveWeb(caller, port);
  const newLink = async () => server?.newLink() ?? askForLink(caller.paths, options.port ? port : undefined);
  print(await newLink());
  if (options.open && !openInBrowser(caller, await newLink()))
    caller.report.warn('no browser was found; open the link');
  if (!server || !wantsTerminal(true)) return;
  caller.report.note('the link works once. Enter prints another, and Ctrl-C stops');
  createInterface({ input: process.stdin, terminal: false }).on('line', () => print(server.newLink()));
}
