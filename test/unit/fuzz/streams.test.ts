import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import headless from '@xterm/headless';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readBuildOutput } from '../../../src/backends/docker/build-output.ts';
import { FrameReader } from '../../../src/backends/docker/frames.ts';
import { Meter } from '../../../src/policy/api/meter.ts';
import { ClipboardCensor } from '../../../src/policy/clipboard.ts';
import { spellingsOf } from '../../../src/policy/masking.ts';
import { CopyCatcher } from '../../../src/policy/paste/copies.ts';
import { redactStream } from '../../../src/proxy/redaction.ts';
import {
  bytes,
  chunkSizes,
  cut,
  fuzz,
  fuzzAsync,
  joined,
  mutated,
  mutatedBytes,
  oneOf,
  reaching,
  repeated,
} from './support.ts';

describe('a usage stream', () => {
  const openAi = (inward: string, outward: string, { input, output, cacheRead }) => ({
    [`${inward}_tokens`]: input + cacheRead,
    [`${outward}_tokens`]: output,
    [`${inward}_tokens_details`]: { cached_tokens: cacheRead },
  });
  /** The last event of each API, for some figures. */
  const ENDINGS = {
    messages: ({ input, output, cacheRead }) => ({
      usage: { input_tokens: input, output_tokens: output, cache_read_input_tokens: cacheRead },
    }),
    chat: (tokens) => ({ usage: openAi('prompt', 'completion', tokens) }),
    responses: (tokens) => ({ response: { usage: openAi('input', 'output', tokens) } }),
    gemini: ({ input, output, cacheRead }) => ({
      usageMetadata: {
        promptTokenCount: input + cacheRead,
        candidatesTokenCount: output,
        cachedContentTokenCount: cacheRead,
      },
    }),
    ollama: ({ input, output }) => ({ prompt_eval_count: input, eval_count: output }),
  };
  const lines = (start: string, end: string) => (events) =>
    events.map((event) => start + JSON.stringify(event) + end).join('');
  const FORMS = [
    ['text/event-stream', lines('event: e\ndata: ', '\n\n')],
    ['text/event-stream; charset=utf-8', (events) => `: hi\r\n${lines('data:', '\r\n\r\n')(events)}data: [DONE]`],
    ['application/x-ndjson', (events) => lines('', '\n')(events).trimEnd()],
    ['application/json', (events) => JSON.stringify(events, null, 1)],
    ['application/json', (events) => JSON.stringify({ ...events.at(-1), content: events.slice(0, -1) })],
  ];
  // What the model says is the agent's to choose.
  const said = repeated(
    oneOf(
      'é',
      '😀',
      '\n',
      '\u2028',
      '\u0085',
      '"',
      'data: ',
      '{"usage":{"output_tokens":1,"completion_tokens":1},"eval_count":1}',
    ),
  );
  const figure = fc.integer({ min: 1, max: 2 ** 40 });
  const answer = fc
    .tuple(
      fc.constantFrom(...Object.keys(ENDINGS)),
      fc.constantFrom(...FORMS),
      fc.array(said, { maxLength: 4 }),
      fc.record({ input: figure, output: figure, cacheRead: fc.nat() }),
    )
    .map(([shape, [type, write], texts, figures]) => ({
      shape,
      type,
      tokens: { ...figures, cacheWrite: 0, ...(shape === 'ollama' && { cacheRead: 0 }) },
      text: write([...texts.map((text) => ({ text, usage: null })), ENDINGS[shape](figures)]),
    }));
  const count = ({ shape, type }, chunks: Buffer[], isComplete: boolean) => {
    const meter = new Meter(shape, 400);
    meter.begin(type);
    for (const chunk of chunks) meter.feed(chunk);
    return meter.finish(isComplete);
  };

  it('gives the figures that the server wrote, whatever the model says', () => {
    fuzz(
      fc.tuple(answer, chunkSizes),
      ([sent, sizes]) => expect(count(sent, cut(Buffer.from(sent.text), sizes), true)).toEqual(sent.tokens),
      2,
    );
  });

  it('that is damaged or cut short costs whole tokens, more than none, and as many however it is cut', () => {
    const damaged = answer.chain((sent) =>
      mutated(fc.constant(sent.text), '1e999', '-', 'null', '\ndata: ', '.5').map((text) => ({ ...sent, text })),
    );
    const check = ([sent, sizes, isComplete]) => {
      const tokens = count(sent, [Buffer.from(sent.text)], isComplete);
      expect(count(sent, cut(Buffer.from(sent.text), sizes), isComplete)).toEqual(tokens);
      expect(Object.values(tokens).filter((each) => !Number.isInteger(each) || each < 0)).toEqual([]);
      expect(Math.max(...Object.values(tokens))).toBeGreaterThan(0);
    };
    fuzz(fc.tuple(damaged, chunkSizes, fc.boolean()), check, 2);
  });
});

it('an answer keeps its length and loses every secret, however it is cut', async () => {
  const secret = joined('sk-', repeated(oneOf('a', 'sk-', '/', '"', '+'), 1, 5));
  const input = fc.array(secret, { minLength: 1, maxLength: 2 }).chain((secrets) => {
    const spellings = spellingsOf(secrets);
    return fc.tuple(fc.constant(spellings), repeated(oneOf(...spellings, 'sk-', 'a', 'é', ' ')), chunkSizes);
  });
  await fuzzAsync(input, async ([spellings, text, sizes]) => {
    const passed = String(await buffer(Readable.from(cut(Buffer.from(text), sizes)).pipe(redactStream(spellings))));
    expect(spellings.filter((each) => passed.includes(each))).toEqual([]);
    expect([...passed].map((letter, at) => (letter === '*' ? text[at] : letter)).join('')).toBe(text);
  });
});

describe("the engine's frames", () => {
  const frames = fc.array(fc.record({ stream: oneOf('stdout', 'stderr'), data: bytes(300) }));
  const encode = (all) =>
    Buffer.concat(
      all.flatMap(({ stream, data }) => [
        Buffer.of(stream === 'stdout' ? 1 : 2, 0, 0, 0, 0, 0, data.length >> 8, data.length & 255),
        data,
      ]),
    );
  /** Each byte with its stream, in order. */
  const spelt = (all) => all.map(({ stream, data }) => data.toString('hex').replace(/../g, `${stream[3]}$&`)).join('');
  const read = (chunks: Buffer[]) => {
    const reader = new FrameReader();
    return spelt(chunks.flatMap((chunk) => reader.read(chunk)));
  };

  it('give each byte to its stream in order, however they are cut', () => {
    fuzz(fc.tuple(frames, chunkSizes), ([all, sizes]) => expect(read(cut(encode(all), sizes))).toBe(spelt(all)));
  });

  it('are read alike in any chunks when damaged', () => {
    fuzz(fc.tuple(mutatedBytes(frames.map(encode)), chunkSizes), ([all, sizes]) =>
      expect(read(cut(all, sizes))).toBe(read([all])),
    );
  });
});

describe("a build's output", () => {
  const word = oneOf('Step', '1/2', 'é😀', 'E:', '{"a":1}', '\\');
  const line = fc.array(word, { minLength: 1, maxLength: 4 }).map((words) => words.join(' '));
  const build = fc
    .record({
      lines: fc.array(line),
      end: oneOf('\n', '\r\n', '\r'),
      isEnded: fc.boolean(),
      size: fc.integer({ min: 1, max: 30 }),
      failure: fc.option(line),
    })
    .map(({ lines, end, isEnded, size, failure }) => {
      const text = lines.map((each) => `\x1b[91m${each}\x1b[0m`).join(end) + (isEnded ? end : '');
      const messages = (text.match(new RegExp(`.{1,${size}}`, 'gsu')) ?? []).map((stream) => ({ stream }));
      return {
        told: [...lines.map((line) => ({ line })), ...(failure ? [{ failure }] : [])],
        json: [...messages, ...(failure ? [{ errorDetail: { message: failure } }] : [])]
          .map((each) => `${JSON.stringify(each)}\r\n`)
          .join(''),
      };
    });
  const read = async (chunks: Buffer[]) => {
    const told = [];
    for await (const each of readBuildOutput(Readable.from(chunks))) told.push(each);
    return told;
  };

  it('gives every line and then the failure, however messages and chunks cut them', async () => {
    await fuzzAsync(fc.tuple(build, chunkSizes), async ([{ told, json }, sizes]) =>
      expect(await read(cut(Buffer.from(json), sizes))).toEqual(told),
    );
  });

  it('gives single lines and no error when it is damaged, alike in any chunks', async () => {
    const damaged = mutated(
      build.map(({ json }) => json),
      '\nnull\n',
      '\n\n',
      '\n{"stream":1}\n',
      '\n{"errorDetail":1}\n',
    );
    await fuzzAsync(fc.tuple(damaged, chunkSizes), async ([json, sizes]) => {
      const told = await read([Buffer.from(json)]);
      expect(await read(cut(Buffer.from(json), sizes))).toEqual(told);
      for (const { line, failure } of told) if (failure === undefined) expect(line).toMatch(/^\S(.*\S)?$/);
    });
  });
});

describe("a terminal's input", () => {
  const pass = (chunks: Buffer[]) => {
    const censor = new ClipboardCensor();
    return Buffer.concat(chunks.map((chunk) => censor.pass(chunk))).toString();
  };
  const keys = repeated(oneOf('a', '52;', 'ĝ', '\x1b', '\x1b[A', '\x1b]', '\x1b]5', '\x1b]11;rgb:0\x07', '\r', '\x03'));
  const reply = joined(
    oneOf('\x1b]', '\u009d'),
    oneOf('52;c;', '52;;', '5522;type=read;'),
    repeated(oneOf('QQ', 'Q\r\nQ'), 1),
    oneOf('\x07', '\x1b\\', '\u009c'),
  );

  it("loses the clipboard's content and no key after it, whatever came before and however it is cut", () => {
    const check = ([before, answer, sizes]) =>
      expect(pass(cut(Buffer.from(`${before}${answer}typed`), sizes))).toMatch(/^[^Q]*typed$/);
    fuzz(fc.tuple(mutated(keys), reply, chunkSizes), check, 3);
  });
});

describe("an agent's output", () => {
  const copy = joined(
    oneOf('\x1b]', '\u009d', '\x1b\n]', '\x1b\x1b]', '\x1b[1\x1b]', '\x1bPtmux;\x1b\x1b]'),
    oneOf('52;c;', '052;;', '5\r2;p;', '5522;type=write;', '1337;Copy=:'),
    'QQ==',
    oneOf('\x07', '\x1b\\', '\u009c', '\x1b[m'),
  );
  const output = repeated(oneOf(copy, 'text', '”', '\x1b', '\x1b]', '\x1b]0;', '\x1b_G', '\x1b\\', ']52;c;QQ==\x07'));

  async function copiesIn(chunks: Buffer[]) {
    const terminal = new headless.Terminal({ allowProposedApi: true, logLevel: 'off' });
    const copies: string[] = [];
    for (const code of [52, 5522]) terminal.parser.registerOscHandler(code, (data) => copies.push(data) > 0);
    await new Promise<void>((done) => terminal.write(Buffer.concat(chunks), done));
    terminal.dispose();
    return copies.filter((data) => !data.endsWith(';?'));
  }

  it('has xterm.js copy nothing, however it is disguised or cut', async () => {
    const reach = reaching('would copy', 'would not');
    await fuzzAsync(fc.tuple(mutated(output, '\x1b', '\x18', '\x07'), chunkSizes), async ([text, sizes]) => {
      const [catcher, chunks] = [new CopyCatcher(), cut(Buffer.from(text), sizes)];
      reach((await copiesIn(chunks)).length > 0 ? 'would copy' : 'would not');
      expect(await copiesIn(chunks.map((chunk) => catcher.pass(chunk).bytes))).toEqual([]);
    });
  });
});
