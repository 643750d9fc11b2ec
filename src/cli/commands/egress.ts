import type { Command } from 'commander';
import { define } from '../grammar.ts';
import * as change from './egress/change.ts';
import * as check from './egress/check.ts';
import * as denied from './egress/denied.ts';
import * as list from './egress/list.ts';

export function register(program: Command): void {
  const egress = define(program, {
    usage: 'egress',
    summary: 'see and change what sandboxes can reach',
    examples: ['lea egress allow example.org', 'lea egress denied --pick'],
  });
  for (const subcommand of [change, list, denied, check]) subcommand.register(egress);
}
