import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { parseDuration, parseSince } from '../../../src/cli/duration.ts';
import { parseConfFile } from '../../../src/config/conf-file.ts';
import { editLists } from '../../../src/config/edit-list.ts';
import { applyLayer } from '../../../src/config/layers.ts';
import { expandReferences, referencesIn } from '../../../src/config/references.ts';
import { DEFAULTS } from '../../../src/config/schema.ts';
import { prepareRewrite, readTextFile } from '../../../src/config/text-file.ts';
import { VARIABLES, variableLayers } from '../../../src/config/variables.ts';
import { parseYamlFile } from '../../../src/config/yaml-file.ts';
import { parseAccount } from '../../../src/integrations/kube/account.ts';
import { parseDestination } from '../../../src/policy/destination.ts';
import { decideEgress } from '../../../src/policy/egress.ts';
import { formatEntry, parseEntry } from '../../../src/policy/entries.ts';
import { parseAuthority, parsePortPair } from '../../../src/policy/hosts.ts';
import { isRemedied, parseRemedy, remedyCommands } from '../../../src/supervision/egress/remedy.ts';
import { parseStop } from '../../../src/supervision/estop/parse.ts';
import { formatMount, parseMount } from '../../../src/workspace/mounts/listed.ts';
import { scratch } from '../support/files.ts';
import { egressPolicy } from '../support/policy.ts';
import { authority, HOST_WORDS, host, name, placeOf, port } from './hosts.ts';
import { consult, fuzz, joined, mutated, oneOf, repeated, unlessRefused } from './support.ts';

describe('lea.conf', () => {
  const bare = repeated(oneOf('a.test', ',', '1', ':22', '=', '/bin/sh', 'é'), 0, 4);
  const quoted = (quote: string, other: string) =>
    joined(quote, repeated(oneOf(bare, ' ', '#', ' # ', other), 0, 4), quote);
  const assignment = (value) => (variable: string) =>
    joined(oneOf('', '  ', 'export ', '\n', '# "a\n'), variable, '=', value, oneOf('', ' ', ' # "a" \'b', '\t#'), '\n');
  const fileOf = (value) =>
    fc
      .shuffledSubarray(Object.keys(VARIABLES), { minLength: 1, maxLength: 4 })
      .chain((names) => joined(...names.map(assignment(value))));
  const value = oneOf(bare, quoted('"', "'"), quoted("'", '"'));
  const damaged = mutated(fileOf(value), 'export ', 'LEA_SHELL=', '__proto__=', '" "');

  it('gives the values that a real shell gives, or is refused', () => {
    const root = scratch();
    // Nothing that the shell would expand or run. It joins pieces that touch, where lea may refuse.
    const pieces = oneOf(value, joined(value, value), joined(value, value, value));
    const check = (text: string) => {
      const assignments = parseConfFile('lea.conf', text);
      const { output } = consult(
        root,
        ['sh'],
        `${text}printf '%s\\0' ${assignments.map(({ name }) => `"$${name}"`).join(' ')}`,
      );
      expect(assignments.map(({ value }) => value)).toEqual(output.toString().split('\0').slice(0, -1));
    };
    fuzz(fileOf(value), (text) => expect(parseConfFile('lea.conf', text)).toHaveLength(text.match(/LEA_/g).length));
    fuzz(
      fileOf(pieces).filter((text) => unlessRefused(() => parseConfFile('lea.conf', text))),
      check,
      0.4,
    );
  });

  it('is applied or refused with a fix, and a rewritten line changes only its value', () => {
    const check = (text: string) => {
      const lines = text.split('\n');
      for (const { name, value, line, rewrite } of unlessRefused(() => parseConfFile('lea.conf', text)) ?? []) {
        unlessRefused(() =>
          variableLayers(name, value, 'lea.conf', 'here').map((layer) => applyLayer(DEFAULTS, layer)),
        );
        expect(rewrite(value)).toBe(lines[line - 1]);
        expect(parseConfFile('lea.conf', rewrite('a.test, b.test'))).toMatchObject([{ name, value: 'a.test, b.test' }]);
      }
    };
    fuzz(damaged, check, 2);
  });
});

describe('config.yaml', () => {
  const entries = fc.uniqueArray(oneOf('a.test', 'b.test:8443', '*', '*.c.test', 'default', 'no', '1.5', 'null'), {
    maxLength: 4,
  });
  const egress = fc.record({ allow: fc.option(entries), deny: entries, unknown: oneOf('ask') }, { requiredKeys: [] });
  const settings = fc.record(
    { agent: oneOf('codex'), egress: fc.option(egress), workspaces: fc.record({ '~/a b': fc.record({ egress }) }) },
    { requiredKeys: [], noNullPrototype: true },
  );
  const layout = fc.record({
    indent: fc.constantFrom(2, 4),
    indentSeq: fc.boolean(),
    collectionStyle: oneOf('any', 'any', 'flow'),
    defaultStringType: oneOf('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE'),
    defaultKeyType: oneOf('PLAIN'),
    nullStr: oneOf('', 'null', '~'),
    lineWidth: fc.constantFrom(20, 80),
    directives: fc.boolean(),
  });
  const file = fc.tuple(settings, layout, fc.array(fc.nat(12), { maxLength: 3 })).map(([values, options, noted]) =>
    stringify(values, options)
      .split('\n')
      .map((line, index) => (noted.includes(index) ? `${line} # note ${index}.` : line))
      .join('\n'),
  );
  const damaged = mutated(
    file,
    '&a ',
    '*a',
    '<<: *a\n',
    '- ',
    '? ',
    '!!set ',
    '|\n',
    '\n---\n',
    '\n...\n',
    '__proto__: ',
    '&b { egress: *b }',
  );
  const edit = fc.record({
    path: fc.constantFrom(['egress', 'allow'], ['workspaces', '~/a b', 'egress', 'deny']),
    entries,
  });
  const at = (tree, path) => path.reduce((node, key) => node?.[key], tree);

  it('takes a new list in any usual layout, and keeps every comment', () => {
    fuzz(fc.tuple(file, edit), ([text, { path, entries }]) => {
      // Callers keep the order of the entries that stay.
      const kept = (at(parse(text), path) ?? []).filter((entry) => entries.includes(entry));
      const wanted = [...new Set([...kept, ...entries])];
      const edited = editLists(parseYamlFile('config.yaml', text), [{ path, entries: wanted }]);
      expect(at(parse(edited), path)).toEqual(wanted);
      expect(edited.match(/# note \d+\./g)).toEqual(text.match(/# note \d+\./g));
    });
  });

  it('is applied and edited, or refused with a fix, when it is damaged', () => {
    const check = ([text, { path, entries }]) =>
      unlessRefused(() => {
        const { general, sections } = parseYamlFile('config.yaml', text);
        for (const layer of [general, ...sections.map(({ layer }) => layer)]) applyLayer(DEFAULTS, layer);
        const edited = editLists(parseYamlFile('config.yaml', text), [{ path, entries }]);
        expect(at(parse(edited, { merge: true, logLevel: 'error' }), path)).toEqual(entries);
      });
    fuzz(fc.tuple(damaged, edit), check, 2);
  });
});

it('a settings file is read as its byte-order mark says, and saved as UTF-8', () => {
  const path = join(scratch(), 'lea.conf');
  const ENCODINGS = [
    (text) => Buffer.from(text),
    (text) => Buffer.from(`\ufeff${text}`),
    (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
    (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  ];
  const check = ([text, encode, ending]) => {
    const saved = text.replaceAll('\n', ending);
    writeFileSync(path, encode(saved));
    expect(readTextFile(path)).toBe(text);
    prepareRewrite(path, text)();
    expect(readFileSync(path)).toEqual(Buffer.from(saved));
  };
  fuzz(
    fc.tuple(repeated(oneOf('a=1', 'é', 'ÿ', '\n', ' ')), fc.constantFrom(...ENCODINGS), oneOf('\n', '\r\n', '\r')),
    check,
    0.2,
  );
});

it('a reference is replaced once, and refused exactly when its variable is not set', () => {
  const variable = oneOf('KEY', 'UNSET', 'constructor', '__proto__');
  fuzz(repeated(oneOf(joined('$', variable), joined('${', variable, '}'), '$', '{', '-')), (text) => {
    const names = referencesIn(text);
    const expanded = unlessRefused(() => expandReferences(text, { KEY: '<$KEY$&>' }, 'here'));
    expect(expanded?.split('<$KEY$&>').length).toBe(
      names.every((each) => each === 'KEY') ? names.length + 1 : undefined,
    );
    expect(expandReferences(text.split('$').join('$$'), {}, 'here')).toBe(text);
  });
});

describe('a host as people write it', () => {
  const url = joined(
    oneOf('http://', 'https://'),
    oneOf('', '', 'me:pw@'),
    oneOf(host, authority),
    oneOf('', '/', '/a@b?c#d'),
  );
  const written = mutated(oneOf(url, host, authority, joined(oneOf('*.', '.'), name)), ...HOST_WORDS, '*');
  const isUrl = (text: string) => /^https?:\/\//.test(text) && URL.canParse(text);
  const bare = (text: string) => text.replace(/^\*?\./, '');

  it('is an entry that reads the same once saved, for the host that a URL parser sees', () => {
    const check = (text: string) => {
      const entry = parseEntry(text);
      if (!entry) return;
      expect(parseEntry(formatEntry(entry))).toEqual(entry);
      if (isUrl(text)) expect(entry.host).toBe(placeOf(`http://${bare(new URL(text).hostname)}`).host);
    };
    fuzz(written, check, 5);
  });

  it('is checked and stopped as the place that a URL parser sees, or refused with a fix', () => {
    const check = (text: string) => {
      const destination = unlessRefused(() => parseDestination(text));
      const stop = unlessRefused(() => parseStop('domain', text));
      if (destination && isUrl(text)) expect(destination).toMatchObject(placeOf(text));
      if (stop && isUrl(text)) expect(stop.name).toBe(placeOf(`http://${bare(new URL(text).hostname)}`).host);
      if (stop) expect(parseStop('domain', stop.name)).toEqual(stop);
    };
    fuzz(written, check, 5);
  });

  it('that was refused is allowed by the command that is offered, which is inert in a shell', () => {
    const check = (target) => {
      const { fix } = decideEgress(target, egressPolicy());
      const remedy = parseRemedy(fix);
      if (!remedy) return;
      expect(remedyCommands([remedy])).toEqual([fix]);
      expect(fix).toMatch(/^lea egress allow (--[a-z-]+ )?\w[\w.:-]*$/);
      const policy = egressPolicy({ [remedy.list.replace('internalHosts', 'internal')]: [remedy.entry] });
      expect(isRemedied(target, remedy, policy)).toBe(true);
    };
    const targets = mutated(
      oneOf(authority, joined(oneOf('localhost', 'rust', 'db', '10.0.0.1'), ':', port.map(String))),
    );
    fuzz(
      targets.map(parseAuthority).filter((target) => target?.port),
      check,
      2,
    );
  });
});

describe('an option', () => {
  const SECONDS = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
  const amount = fc.oneof(
    fc.integer({ min: 1, max: 99_999 }),
    fc.nat(99).map((whole) => whole + 0.5),
  );
  const duration = repeated(joined(amount.map(String), oneOf(...Object.keys(SECONDS))), 1, 3);

  it('is a length of time exactly when it is numbers with units, and is their sum', () => {
    const check = (text: string) => {
      const parts = /^(\d{1,5}(\.\d+)?[smhdw])+$/.test(text) ? text.split(/(?<=[a-z])/) : [];
      const total = parts.reduce((sum, part) => sum + Number.parseFloat(part) * (SECONDS[part.at(-1)] * 1000), 0);
      expect(unlessRefused(() => parseDuration('--for', text))).toBe(Math.round(total) || undefined);
    };
    fuzz(mutated(duration, 'e9', 'ms', '0'), check, 3);
  });

  it('is a moment only if the calendar has it', () => {
    const moment = fc
      .date({ min: new Date(0), max: new Date('2100-01-01'), noInvalidDate: true })
      .map((date) => date.toISOString());
    fuzz(moment, (text) => expect(new Date(parseSince(text, 0)).toISOString()).toBe(text));
    const two = (max: number) => fc.nat(max).map((number) => String(number).padStart(2, '0'));
    const check = (text: string) => {
      const time = unlessRefused(() => parseSince(text, 0));
      if (time !== undefined) expect(time).not.toBeNaN();
      if (time !== undefined && /T(?!24).*:\d\dZ$/.test(text))
        expect(new Date(time).toISOString()).toContain(text.slice(0, -1));
    };
    fuzz(mutated(joined(oneOf('2024-', '2026-'), two(13), '-', two(32), 'T', two(25), ':', two(61), 'Z')), check, 3);
  });

  it('is a pair of ports exactly when it is one or two numbers in range', () => {
    const number = oneOf(port.map(String), '0', '65536', '0x50', '1e3', '080');
    const check = (text: string) => {
      const [, host, inside = host] = (/^(\d{1,5})(?::(\d{1,5}))?$/.exec(text) ?? []).map(
        (each) => each && Number(each),
      );
      expect(parsePortPair(text)).toEqual(
        [host, inside].every((each) => each > 0 && each < 65_536) ? { host, inside } : undefined,
      );
    };
    fuzz(mutated(oneOf(number, joined(number, ':', number))), check, 3);
  });

  it('is a mount that reads the same once saved, and is writable only when it ends so', () => {
    fuzz(mutated(repeated(oneOf('/a', '~', '..', '/', ':ro', ':rw'), 0, 4)), (text) => {
      const mount = unlessRefused(() => parseMount(text, '/code', '/home/me'));
      if (!mount) return;
      expect(parseMount(formatMount(mount), '/elsewhere', '/home/other')).toEqual(mount);
      expect(mount.writable).toBe(/:rw$/.test(text));
    });
  });

  it('is a service account only with names that kubectl cannot take for anything else', () => {
    fuzz(mutated(oneOf('viewer', 'shop/viewer', 'a-1/b.c'), '--', '/'), (text) => {
      const account = unlessRefused(() => parseAccount(text, 'usual'));
      if (!account) return;
      expect(`${account.namespace}/${account.name}`).toBe(text.includes('/') ? text : `usual/${text}`);
      expect(`${account.namespace} ${account.name}`).toMatch(/^[a-z0-9][a-z0-9-]* [a-z0-9][a-z0-9.-]*$/);
    });
  });
});
