import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { repositorySettings } from '../../../src/integrations/github/git-files.ts';
import { parsePush, rejectionReport } from '../../../src/policy/github/push.ts';
import { refuse } from '../../../src/policy/verdict.ts';
import { GitFiles } from '../../../src/workspace/git/files.ts';
import { readIndex } from '../../../src/workspace/git/index-file.ts';
import { readEntries } from '../../../src/workspace/git/index-reader.ts';
import { IndexTable } from '../../../src/workspace/git/index-table.ts';
import { parseGitConfig } from '../../../src/workspace/risks/git-config.ts';
import { scratch } from '../support/files.ts';
import { refsIn, reftable, tablesOf } from '../support/refs.ts';
import { bytes, consult, fuzz, joined, mutated, mutatedBytes, oneOf, reaching, repeated } from './support.ts';

const packet = (line: string) => (line.length + 4).toString(16).padStart(4, '0') + line;

/** The payloads up to the first flush. */
function packetsIn(text: string): string[] {
  const size = Number.parseInt(text.slice(0, 4), 16);
  return size > 0 ? [text.slice(4, size), ...packetsIn(text.slice(size))] : [];
}

function refsInReport(text: string): string[] {
  const isBanded = /^....[^ -~]/.test(text);
  const data = packetsIn(text).flatMap((band) => (band.startsWith('\x01') ? band.slice(1) : []));
  return packetsIn(isBanded ? data.join('') : text).flatMap((line) => /^(?:ok|ng) ([^ \n]+)/.exec(line)?.[1] ?? []);
}

describe('a push', () => {
  const [OLD, ZERO] = ['a', '0'].map((digit) => digit.repeat(40));
  const ref = joined(
    'refs/',
    oneOf('heads', 'tags'),
    repeated(oneOf('/main', '/a.b', '/caf\xc3\xa9', '-1', '@'), 1, 3),
  );
  const push = fc.record({
    refs: fc.array(ref, { minLength: 1, maxLength: 30 }),
    capabilities: fc.subarray(['side-band-64k', 'agent=git/2']).map((others) => ['report-status', ...others]),
    ending: oneOf('', '\n'),
  });
  // Deletions, which need no pack.
  const linesOf = ({ refs, capabilities, ending }) =>
    refs.map((name, index) => `${OLD} ${ZERO} ${name}${index === 0 ? `\0${capabilities.join(' ')}` : ''}${ending}`);
  const framed = (lines: string[]) => Buffer.from(`${lines.map(packet).join('')}0000`, 'latin1');
  const damaged = fc.oneof(
    mutatedBytes(push.map((each) => framed(linesOf(each)))),
    // Within sound frames, or few would get past the lengths.
    mutated(
      push.map((each) => linesOf(each).slice(0, 3).join('|')),
      ...['|', `|shallow ${OLD}|`, '\0', '\n', ` ${OLD} ${ZERO} refs/heads/main`],
    ).map((text) => framed(text.split('|'))),
  );

  it('is read back as it was written, and so is the report that rejects it', () => {
    fuzz(fc.tuple(push, bytes()), ([sent, pack]) => {
      const parsed = parsePush(Buffer.concat([framed(linesOf(sent)), pack]));
      expect([parsed.refs, parsed.capabilities]).toEqual([sent.refs, sent.capabilities]);
      expect(refsInReport(rejectionReport(parsed, refuse('repository', 'no')).toString('latin1'))).toEqual(sent.refs);
    });
  });

  it('gets one verdict, however much of it has come', () => {
    const check = ([whole, length]) => {
      const early = parsePush(whole.subarray(0, length % (whole.length + 1)));
      if (early) expect(early).toEqual(parsePush(whole));
    };
    fuzz(fc.tuple(damaged, fc.noBias(fc.nat())), check, 3);
  });

  it('that lea passes names the refs that real git acts on', () => {
    const root = scratch();
    consult(root, ['git', 'init', '-q', '--bare', '--template=']);
    const passed = damaged.filter((each) => parsePush(each)?.capabilities?.includes('report-status'));
    let compared = 0;
    const check = (body: Buffer) => {
      const { output } = consult(root, ['git', 'receive-pack', '--stateless-rpc', '.'], body);
      const reported = refsInReport(output.toString('latin1'));
      if (reported.length === 0) return;
      compared++;
      expect(reported).toEqual(parsePush(body).refs);
    };
    fuzz(passed, check, 0.2);
    expect(compared).toBeGreaterThan(0);
  });
});

describe("git's configuration", () => {
  const blank = oneOf('', ' ', '\t', '  ');
  const ending = joined(oneOf('', '', ' # a "note\\', ';x'), oneOf('\n', '\n', '\r\n'));
  const subsection = oneOf(
    '',
    '.Old',
    joined(' "', repeated(oneOf('origin', 'A', '.', ' ', '\\"', '\\\\', ']', '\\x'), 0, 3), '"'),
  );
  const header = joined('[', oneOf('core', 'Remote', 'user', 'a-1'), subsection, ']');
  const piece = oneOf('a', 'é', ' ', '=', '[user]', '\\"', '\\\\', '\\n', '\\t', '\\\n', '""', '" #; "', "'");
  const setting = joined(blank, oneOf('url', 'Name', 'x-2'), blank, '=', repeated(piece), ending);
  const file = repeated(
    joined(header, oneOf('', ending), repeated(oneOf(setting, setting, ending, 'bare\n'), 1, 4)),
    1,
    4,
  );
  // Older versions turn each blank within a value into a space. A name before any section is listed without a dot.
  const levelled = (text: string) => text.replace(/[\t\r]/g, ' ').replace(/^\./, '');

  it('is read as real git reads it, whenever git can', () => {
    const workspace = scratch({ '.git/': '' });
    const check = (text: string) => {
      writeFileSync(join(workspace, '.git/config'), text);
      const { isAccepted, output } = consult(workspace, ['git', 'config', '-f', '.git/config', '-lz']);
      const settings = repositorySettings({ workspace }).map((pair) => levelled(pair.join('\n')));
      if (!isAccepted) return;
      const listed = output.toString().split('\0').slice(0, -1);
      expect(settings).toEqual(listed.map((line) => levelled(line.includes('\n') ? line : `${line}\ntrue`)));
    };
    // git's own listing cuts a value at a NUL.
    fuzz(
      mutated(file, '[core]', '\\\n', '\\\r\n', '\v', '\f').filter((text) => !text.includes('\0')),
      check,
      0.5,
    );
  });

  it('shows a setting on a line of its own, whatever damage comes before it', () => {
    const check = (text: string) =>
      expect(parseGitConfig(`${text}\n\n[core]\nfsmonitor = x\n`).at(-1)).toMatchObject({
        section: 'core',
        name: 'fsmonitor',
        value: 'x',
      });
    fuzz(mutated(file), check, 2);
  });
});

describe("git's index", () => {
  const folder = oneOf('a/', 'a.b/', 'é/', 'with space/', `${'d'.repeat(200)}/`, `${'deep/'.repeat(820)}`);
  const path = joined(repeated(folder, 0, 3), oneOf('.env', '.env.local', 'z', 'line\nbreak', 'f1234567'));
  const index = fc.record({
    paths: fc.uniqueArray(path, { minLength: 1, maxLength: 12 }),
    version: fc.constantFrom(2, 3, 4),
    hash: fc.constantFrom('sha1', 'sha256'),
    split: fc.option(fc.record({ removed: fc.array(path, { maxLength: 6 }), added: fc.array(path, { maxLength: 3 }) })),
  });

  /** Has real git write an index, and gives its file. */
  function indexWriter() {
    const root = scratch();
    for (const hash of ['sha1', 'sha256'])
      consult(root, ['git', 'init', '-q', '--template=', `--object-format=${hash}`, hash]);
    return ({ paths, version, hash, split }) => {
      const [directory, id] = [join(root, hash, '.git'), 'c'.repeat(hash === 'sha1' ? 40 : 64)];
      const git = (args: string[], input = '') => {
        const command = ['git', '-c', 'splitIndex.maxPercentChange=100', 'update-index', ...args];
        expect(consult(join(root, hash), command, input).isAccepted).toBe(true);
      };
      const entries = (mode: string, names: string[]) => names.map((each) => `${mode} ${id}\t${each}\0`).join('');
      for (const name of readdirSync(directory)) if (name.includes('index')) rmSync(join(directory, name));
      git([`--index-version=${version}`, '-z', '--index-info'], entries('100644', paths));
      // This gives an entry the longer form.
      if (version > 2) git(['--skip-worktree', paths[0]]);
      if (split) {
        git(['--split-index']);
        git(['-z', '--index-info'], entries('0', split.removed) + entries('100755', split.added));
      }
      return directory;
    };
  }

  /** As they are read to be carried, or undefined if that refuses the index. */
  function carried(directory: string, idBytes = 20) {
    try {
      return readEntries(new GitFiles(directory), idBytes).table.entries;
    } catch (error) {
      expect(error.message).toBe('the index is damaged');
      return undefined;
    }
  }

  it('has the paths that real git put in it, in every version, split or not, and with either hash', () => {
    const [write, note] = [indexWriter(), reaching('carried')];
    const check = (wanted) => {
      const directory = write(wanted);
      const found = readIndex(directory);
      const { removed = [], added = [] } = wanted.split ?? {};
      const paths = [...new Set<string>([...wanted.paths.filter((each) => !removed.includes(each)), ...added])].sort();
      const under = (prefix: string) => paths.filter((each) => each.startsWith(prefix));
      for (const prefix of ['', '.env', 'a/', 'é', 'z'])
        expect(found.startingWith(prefix).sort()).toEqual(under(prefix));
      for (const each of [...wanted.paths, ...added, 'a']) expect(found.has(each)).toBe(paths.includes(each));
      for (const each of ['a', 'a/a', 'é', 'deep']) expect(found.hasUnder(each)).toBe(under(`${each}/`).length > 0);
      const entries = carried(directory, wanted.hash === 'sha1' ? 20 : 32);
      if (!entries) return expect([...wanted.paths, ...added].some((each) => each.length > 4096)).toBe(true);
      note('carried');
      expect(entries.map((each) => `${Buffer.from(each.path, 'latin1')} ${each.mode}`).sort()).toEqual(
        paths.map((each) => `${each} ${added.includes(each) ? '100755' : '100644'}`).sort(),
      );
    };
    fuzz(index, check, 0.1);
    check({ paths: ['a/z', 'é/z'], version: 4, hash: 'sha256' });
  });

  it.each([
    [2, undefined],
    [4, undefined],
    [4, { removed: ['a/b/c'], added: ['a/new', 'z'] }],
  ])('gives only paths with the prefix, and no error, when it is damaged: version %i, split %j', (version, split) => {
    const directory = indexWriter()({ paths: ['.env', 'a/.env', 'a/b/c', 'a/b/d', 'z'], version, hash: 'sha1', split });
    const files = readdirSync(directory)
      .filter((name) => name.includes('index'))
      .map((name) => ({ path: join(directory, name), sound: readFileSync(join(directory, name)) }));
    for (const { path, sound } of files) {
      fuzz(mutatedBytes(fc.constant(sound)), (content) => {
        writeFileSync(path, content);
        const found = readIndex(directory)?.startingWith('a/') ?? [];
        expect(found.filter((each) => !each.startsWith('a/') || each.includes('\0'))).toEqual([]);
        const entries = carried(directory);
        // What is carried is written anew, and must then say the same.
        if (entries)
          expect(new Set(IndexTable.from(entries, 20).entries.map(JSON.stringify))).toEqual(
            new Set(entries.map(JSON.stringify)),
          );
      });
      writeFileSync(path, sound);
    }
  });
});

describe("git's refs", () => {
  it.each(['sha1', 'sha256'])('differ when a table of %s is cut, stretched or has a bit of a ref turned', (hash) => {
    const files = reftable(`${hash}-compacted`);
    const [path] = tablesOf(files);
    const [table, sound] = [files[path], refsIn(files)];
    // Logs, and the number that says when a ref was changed, are no part of the refs.
    const id = Buffer.from(sound.get('refs/tags/build/100'), 'hex');
    const [from, to] = [table.indexOf('build/100'), table.lastIndexOf(id, table.indexOf('v1'))];
    fuzz(mutatedBytes(fc.constant(table.subarray(0, to))), (start) => {
      const refs = refsIn({ ...files, [path]: Buffer.concat([start, table.subarray(to)]) });
      if (start.length !== to) expect(refs).not.toEqual(sound);
    });
    fuzz(mutatedBytes(fc.constant(table)), (content) => refsIn({ ...files, [path]: content }));
    const place = fc.noBias(fc.integer({ min: from, max: to }));
    fuzz(fc.tuple(place, fc.nat(7)), ([at, bit]) => {
      const content = Buffer.from(table);
      content[at] ^= 1 << bit;
      const isUpdateIndex = table.indexOf(id, at) === at + 1;
      if (!isUpdateIndex) expect(refsIn({ ...files, [path]: content })).not.toEqual(sound);
    });
  });

  it('are an id, a target or damage, whatever their files hold', () => {
    const id = 'a'.repeat(40);
    const text = (valid: string) => mutated(fc.constant(valid), id, 'ref: ', '^', 'refs/');
    const files = fc.record({
      HEAD: text('ref: refs/heads/a\n'),
      'refs/heads/a': text(`${id}\n`),
      'packed-refs': text(`# pack-refs with: peeled \n${id} refs/heads/b\n${id} refs/tags/c\n^${id}\n`),
    });
    fuzz(files, (each) => {
      for (const value of refsIn(each).values())
        expect(value).toMatch(/^([0-9a-f]{40}|[0-9a-f]{64}|ref: [^\n]+|damaged: \w+)$/);
    });
  });
});
