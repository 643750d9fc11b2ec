import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { overNetwork } from '../proxy-link.ts';
import { askProxy } from './ask-proxy.ts';
import { readLockInstances } from './locks.ts';
import { createMcpServer } from './server.ts';

const [run = ''] = process.argv.slice(2);
serveStdio(() => createMcpServer({ run, ask: askProxy(overNetwork, run), lockInstances: readLockInstances() }));
