import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parsePush, rejectionReport } from '../../../src/policy/github/push.ts';
import { refuse } from '../../../src/policy/verdict.ts';
import { repositorySettings } from '../../../src/sandbox/github/git-files.ts';
import { readIndex } from '../../../src/workspace/git/index-file.ts';
import { parseGitConfig } from '../../../src/workspace/risks/git-config.ts';
import { scratch } from '../support/files.ts';
import { bytes, consult, fuzz, joined, mutated, mutatedBytes, oneOf, repeated } from './support.ts';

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
      expect(parsed).toEqual({ refs: sent.refs, capabilities: sent.capabilities });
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
  });

  /** Has real git write an index, and gives its file. */
  function indexWriter() {
    const root = scratch();
    for (const hash of ['sha1', 'sha256'])
      consult(root, ['git', 'init', '-q', '--template=', `--object-format=${hash}`, hash]);
    return ({ paths, version, hash }) => {
      const [file, id] = [join(root, hash, '.git/index'), 'c'.repeat(hash === 'sha1' ? 40 : 64)];
      const git = (args: string[], input = '') =>
        expect(consult(join(root, hash), ['git', 'update-index', ...args], input).isAccepted).toBe(true);
      rmSync(file, { force: true });
      git(
        [`--index-version=${version}`, '-z', '--index-info'],
        paths.map((each) => `100644 ${id}\t${each}\0`).join(''),
      );
      // This gives an entry the longer form.
      if (version > 2) git(['--skip-worktree', paths[0]]);
      return file;
    };
  }

  it('has the paths that real git put in it, in every version and with either hash', () => {
    const write = indexWriter();
    const check = (wanted) => {
      const file = write(wanted);
      for (const prefix of ['', '.env', 'a/', 'é', 'z'])
        expect(readIndex(dirname(file)).startingWith(prefix).sort()).toEqual(
          wanted.paths.filter((each) => each.startsWith(prefix)).sort(),
        );
    };
    fuzz(index, check, 0.1);
  });

  it('gives only paths with the prefix, and no error, when it is damaged', () => {
    const write = indexWriter();
    const paths = ['.env', 'a/.env', 'a/b/c', 'a/b/d', 'z'];
    const sound = [2, 4].map((version) => readFileSync(write({ paths, version, hash: 'sha1' })));
    const file = join(scratch(), 'index');
    fuzz(mutatedBytes(fc.constantFrom(...sound)), (content) => {
      writeFileSync(file, content);
      expect(
        (readIndex(dirname(file))?.startingWith('a/') ?? []).filter(
          (each) => !each.startsWith('a/') || each.includes('\0'),
        ),
      ).toEqual([]);
    });
  });
});
