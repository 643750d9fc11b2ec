import fc from 'fast-check';
import { expect, it } from 'vitest';
import { redact } from '../../../src/agents/host-settings/redact.ts';
import { toolCallOf } from '../../../src/guest/tool-calls.ts';
import { decideGraphql } from '../../../src/policy/github/graphql.ts';
import { checkSearch } from '../../../src/policy/github/search.ts';
import { plainText } from '../../../src/policy/text.ts';
import { Gate } from '../../../src/web/gate.ts';
import { fuzz, joined, mutated, oneOf, repeated } from './support.ts';

const ACCESS = { signedIn: true, repositories: [{ name: 'me/shop', writable: true }], protectedBranches: [] };

it('a GraphQL query passes exactly when its repository is listed, and what is sent on is judged alike', () => {
  const wrapping = fc.constantFrom<(field: string) => string>(
    (field) => `... on Query { ${field} }`,
    (field) => `... { ${field} }`,
    (field) => `# }\r${field},`,
    (field) => `own: repository(owner: "me", name: "shop") { id } ${field}`,
  );
  const query = fc
    .tuple(oneOf('shop', 'other'), fc.nat(3), fc.array(wrapping, { maxLength: 3 }), fc.boolean())
    .map(([name, spelling, wraps, isFragment]) => {
      const value = [`"${name}"`, `"""${name}"""`, `"${name.replace('h', '\\u0068')}"`, '$name'][spelling];
      const fields = wraps.reduce((inner, wrap) => wrap(inner), `it: repository(name: ${value} owner: "me") { id }`);
      const body = isFragment ? `{ ...F } fragment F on Query { ${fields} }` : `{ ${fields} }`;
      return { name, text: `query($name: String = "${name}") ${body}` };
    });
  const decide = (text: string) => decideGraphql(JSON.stringify({ query: text }), ACCESS);
  fuzz(query, ({ name, text }) => expect(decide(text).allowed).toBe(name === 'shop'), 0.5);
  fuzz(
    mutated(
      query.map(({ text }) => text),
      '"""',
      '...F',
    ),
    (text) => {
      const verdict = decide(text);
      if (verdict.allowed) expect(decideGraphql(verdict.body, ACCESS)).toEqual(verdict);
    },
  );
});

it('a search passes exactly when the listed repository is its only scope', () => {
  const NARROW = ['repo:me/shop', 'bug', 'is:open', '"repo:you/secret OR x"'];
  const word = oneOf(...NARROW, ...NARROW, 'repo:you/secret', '-repo:me/shop', 'Org:you', 'OR', '(a', 'a\tuser:you');
  const check = (words: string[]) => {
    const isNarrow = words.includes('repo:me/shop') && words.every((each) => NARROW.includes(each));
    expect(checkSearch(words.join(' '), ACCESS) === undefined).toBe(isNarrow);
  };
  fuzz(fc.array(word, { maxLength: 4 }), check, 2);
});

it('a patch shows every file that it names, whatever is in the name', () => {
  const path = joined(oneOf('a', '../', '/'), repeated(oneOf('b', ' ', '/', ':', 'é', '\r', '\u2028'), 0, 3), '.txt');
  const file = fc.tuple(oneOf('Add File', 'Update File', 'Delete File', 'Move to'), path, oneOf('\n', '\r\n'));
  fuzz(fc.array(file, { minLength: 1, maxLength: 4 }), (files) => {
    const hunks = files.map(([verb, name, end]) => `*** ${verb}: ${name}${end}+*** Add File: content${end}`);
    const command = `*** Begin Patch\n${hunks.join('')}*** End Patch`;
    const { paths } = toolCallOf({ tool_name: 'apply_patch', cwd: '/code', tool_input: { command } });
    expect(paths).toEqual(files.map(([, name]) => name));
  });
});

it('a command line from the settings loses its secrets, wherever they stand', () => {
  const secret = oneOf('hunter', 'hunter.2', 'a-hunter_b');
  const value = oneOf(secret, joined('"', secret, ' ', secret, '"'), joined("'", secret, "'"));
  const telling = oneOf(
    joined(oneOf('API_KEY=', '--token ', '--password=', '"clientSecret": '), value),
    joined('-H "Authorization: Bearer ', secret, '"'),
    joined('https://me:', secret, '@a.test/x'),
    joined('https://a.test/x?v=1&token=', secret),
    joined('-u me:', secret),
  );
  const line = repeated(joined(oneOf(telling, telling, 'run', '--verbose', 'A=1', '&&', '"a b"'), ' '), 1, 5);
  fuzz(line, (text) => expect(redact(text)).not.toContain('hunter'), 2);
});

it("nothing near the web page's session passes for it", () => {
  const gate = new Gate(4000);
  const own = gate.admit({ token: gate.issueToken() });
  fuzz(mutated(oneOf(own)), (session) => expect(gate.admit({ session })).toBe(session === own ? own : undefined));
});

it('text that is made plain has nothing that a terminal obeys, and stays so', () => {
  fuzz(mutated(fc.string({ unit: 'binary' }), '\x1b[2J', '\x9b', '\u202e', '\u{e0041}'), (text) => {
    expect(plainText(text)).not.toMatch(/[^ -~\xa0-\u{10ffff}]|[\u2028-\u202e\u2066-\u2069\u{e0020}-\u{e007f}]/u);
    expect(plainText(plainText(text))).toBe(plainText(text));
  });
});
