import unicode from '@xterm/addon-unicode11';
import xterm from '@xterm/headless';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Screen } from '../../../src/monitor/screen.ts';
import { bytes, chunkSizes, cut, fuzzAsync, joined, oneOf, repeated } from '../fuzz/support.ts';

const SIZE = { columns: 12, rows: 5 };

function screenAfter(...chunks: (string | Buffer)[]) {
  const replies: string[] = [];
  const screen = new Screen(SIZE, (reply) => replies.push(`${reply}`));
  for (const chunk of chunks) void screen.write(Buffer.from(chunk));
  return Object.assign(screen, { replies });
}

/** All that can be seen of a plain xterm.js that has been sent `output`. */
async function shown(output: string, { columns, rows } = SIZE) {
  const terminal = new xterm.Terminal({ cols: columns, rows, scrollback: 5000, allowProposedApi: true });
  terminal.loadAddon(new unicode.Unicode11Addon());
  terminal.unicode.activeVersion = '11';
  const replies: string[] = [];
  terminal.onData((reply) => replies.push(reply));
  await new Promise<void>((resolve) => terminal.write(output, resolve));

  const { active, normal } = terminal.buffer;
  const { buffer, coreService, coreMouseService, _inputHandler } = terminal._core;
  const linesOf = (each) => Array.from({ length: each.length }, (_, row) => each.getLine(row));
  const flags = ['Bold', 'Dim', 'Italic', 'Underline', 'Blink', 'Inverse', 'Invisible', 'Strikethrough'];
  const background = (cell) => `${cell.getBgColorMode()}/${cell.getBgColor()}`;
  const style = (cell) => [background(cell), cell.getFgColor(), ...flags.filter((flag) => cell[`is${flag}`]())];
  const look = (cell) => (cell.getChars() ? [cell.getChars(), ...style(cell)].join() : background(cell));
  const cellsOf = (line) => Array.from({ length: columns }, (_, column) => look(line.getCell(column))).join(' ');
  return {
    replies,
    lines: linesOf(active).map((line) => line.translateToString(true)),
    cells: [normal, active].map((each) => linesOf(each).map(cellsOf)),
    cursor: [Math.min(active.cursorX, columns - 1), active.baseY + active.cursorY],
    modes: {
      ...terminal.modes,
      screen: active.type,
      region: [buffer.scrollTop, buffer.scrollBottom],
      isCursorHidden: coreService.isCursorHidden,
      cursorStyle: coreService.decPrivateModes.cursorStyle,
      mouseEncoding: coreMouseService.activeEncoding,
      pen: style(_inputHandler._curAttrData),
    },
  };
}

const number = fc.integer({ min: 1, max: 13 }).map(String);
const styles = ['0', '1', '2', '22', '3', '4', '7', '9', '31', '92', '44', '38;5;3', '48;2;1;2;3', '39;49'];
const privateModes = ['1', '7', '25', '47', '66', '1000', '1002', '1003', '1004', '1006', '1049', '2004'];
const drawing = oneOf(
  oneOf('a', 'hello world', 'a line that has to wrap', 'e\u0301', '\r\n', '\r\n\n\n', '\t', '\b'),
  joined('\x1b[', oneOf(...styles), 'm'),
  joined('\x1b[', number, oneOf(...'ABCDGLMPTX@')),
  joined('\x1b[', number, ';', number, oneOf('H', 'r')),
  joined('\x1b[?', oneOf(...privateModes), oneOf('h', 'h', 'l')),
  oneOf('\x1b[K', '\x1b[1K', '\x1b[J', '\x1b[2J', '\x1b7', '\x1b8', '\x1bM', '\x1b=', '\x1b[4h', '\x1b[5 q', '\x1b[6n'),
);
const output = fc.array(drawing, { maxLength: 50, size: 'max' }).map((parts) => parts.join(''));

describe('repaint', () => {
  it('makes a second terminal equal to the first', () =>
    fuzzAsync(fc.tuple(output, chunkSizes), async ([text, sizes]) => {
      const repaint = await screenAfter(...cut(Buffer.from(text), sizes)).repaint();
      expect(await shown(repaint)).toEqual({ ...(await shown(text)), replies: [] });
    }));

  it.each([
    ['wide characters', 'a漢字😀漢字😀漢字', 'b'],
    ['a cursor that is about to wrap', '0123456789漢', 'b'],
    ['a saved cursor', 'a\x1b[31m\x1b7\x1b[m\r\n', '\x1b8b'],
    ['the normal screen', 'a\r\nb\x1b[?1049hc', '\x1b[?1049ld'],
    ['origin mode', '\x1b[2;4r\x1b[?6h\na', 'b\x1b[Hc'],
    ['line drawing', '\x1b(0q', 'q'],
    ['half a sequence', 'a\x1b[3', '1mb'],
  ])('lets the program go on with %s', async (_, before, after) => {
    expect(await shown((await screenAfter(before).repaint()) + after)).toEqual(await shown(before + after));
  });

  it("adds a thousand lines of scrollback to the user's own", async () => {
    const screen = screenAfter(...Array.from({ length: 2000 }, (_, line) => `${line}\r\n`));
    const { lines } = await shown(`$ attach\r\n${await screen.repaint()}`);
    expect([...lines.slice(0, 2), ...lines.slice(-2)]).toEqual(['$ attach', '996', '1999', '']);
  });

  it('keeps the lines that a region at the top scrolls away', async () => {
    expect((await shown(await screenAfter('a\r\nb\x1b[1;2r\x1b[S').repaint())).lines.slice(0, 2)).toEqual(['a', 'b']);
  });

  it('comes after earlier writes and resizes, and before later ones', async () => {
    const screen = screenAfter('a line that has to wrap\r\n');
    const wide = { columns: 40, rows: 3 };
    screen.resize(wide);
    const repaint = screen.repaint();
    void screen.write(Buffer.from('later'));
    expect((await shown(await repaint, wide)).lines).toEqual(['a line that has to wrap', '', '']);
  });

  it('holds nothing that asks or acts', async () => {
    const hostile = '\x1b]52;c;eA==\x07\x1b]8;;x:y\x07\x1b]11;?\x07\x1b]0;x\x07\x1b[c\x1b[21t\x1bP$qm\x1b\\\x07\x05';
    expect(await screenAfter(`${hostile}a\x1b]52;c;`).repaint()).toBe(await screenAfter('a').repaint());
  });
});

describe('modes that the emulator does not know', () => {
  it.each([
    ['\x1b[?1015h', '\x1b[?1015l'],
    ['\x1b[?2031h', '\x1b[?2031l'],
    ['\x1b[>4;2m', '\x1b[>4m'],
    ['\x1b[>1u\x1b[>7u', '\x1b[<2u'],
    ['\x1b[=5;1u', '\x1b[=0;1u'],
    ['\x1b]12;#ff0000\x1b\\', '\x1b]112\x1b\\'],
  ])('%j is set and reset', async (set, reset) => {
    expect(await screenAfter(set).repaint()).toContain(set);
    expect(await screenAfter(set).leave()).toBe(`${reset}\x1b[0m\r`);
    for (const undo of [reset, '\x1bc']) expect(await screenAfter(set, undo).leave()).toBe('');
  });

  it('has keyboard flags for each screen', async () => {
    const screen = screenAfter('\x1b[>1u\x1b[?1049h\x1b[>3u\x1b[=4;2u');
    expect(await screen.repaint()).toMatch(/>1u.*\?1049h.*>7u/s);
    expect(await screen.leave()).toContain('\x1b[<1u\x1b[?1049l\x1b[<1u');
  });
});

describe('leave', () => {
  it('gives back default modes', async () => {
    const { modes } = await shown('');
    await fuzzAsync(fc.tuple(output, oneOf('', '\x1b[?2026h', '\x1b[?6h', '\x1b]0;')), async (parts) => {
      const screen = screenAfter(...parts);
      for (const before of [parts.join(''), await screen.repaint()])
        expect((await shown(before + (await screen.leave()))).modes).toEqual(modes);
    });
  });

  it('is empty after a program that has tidied up', async () => {
    expect(await screenAfter('\x1b[?1049;1002;2004h\x1b[1ma\x1b[m\x1b[?1049;1002;2004lb').leave()).toBe('');
  });

  it.each(['', '\x1b[?1049h\x1b[5Hc'])('ends below what is drawn, wherever that began (%j)', async (more) => {
    const text = `a\r\nb\x1b[A\x1b[?25l${more}`;
    const { lines } = await shown(`$ run\r\n${text}${await screenAfter(text).leave()}$`);
    expect(lines).toEqual(['$ run', 'a', 'b', '$', '']);
  });
});

it('answers queries in their order', async () => {
  const screen = screenAfter('ab\x1b[6n\x1b[>5u\x1b[?u\x1b[?2031$p\x1b[18t\x1b[c');
  await screen.repaint();
  expect(screen.replies).toEqual(['\x1b[1;3R', '\x1b[?5u', '\x1b[?2031;2$y', '\x1b[8;5;12t', '\x1b[?1;2c']);
});

describe('hostile output', () => {
  it.each([
    ['huge counts', [...'IZLMSTb@PX'].map((final) => `a\x1b[2147483647${final}`).join('')],
    ['endless marks', `a${'\u0301'.repeat(50_000)}`],
    ['endless marks at the edge', `\x1b[?7l\x1b[12G${'漢\u0301'.repeat(50_000)}`],
    ['an endless string', `\x1b]0;${'a'.repeat(1_000_000)}`],
    ['an endless sequence', `\x1b[${'1'.repeat(1_000_000)}`],
    ['endless keyboard flags', '\x1b[>1u'.repeat(50_000)],
  ])('stays small after %s', async (_, text) => {
    expect((await screenAfter(text).repaint()).length).toBeLessThan(2000);
  });

  it('erases up to the last cell', async () => {
    expect(await screenAfter('a\x1b[5;12H\x1b[1J').repaint()).not.toContain('a');
  });

  it('never throws, at any size', () => {
    const side = fc.constantFrom(Number.NaN, -1, 0, 1, 2.5, 7, 1e9);
    const noise = bytes(6).map((each) => each.toString('latin1'));
    const text = repeated(oneOf(noise, drawing, '漢😀', joined('\x1b[', number, noise)), 0, 40);
    return fuzzAsync(
      fc.tuple(text, fc.record({ columns: side, rows: side }), text),
      async ([before, size, after]) => {
        const screen = screenAfter(before);
        screen.resize(size);
        await Promise.all([screen.write(Buffer.from(after)), screen.repaint(), screen.leave()]);
        screen.dispose();
        await screen.write(Buffer.from(after));
      },
      0.5,
    );
  });
});

describe('a terminal that was lent', () => {
  const numbers = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, at) => `${first + at}`);
  const printed = (first: number, last: number) => `${numbers(first, last).join('\r\n')}\r\n`;

  it.each([20, 2_000])('gets the rows that it showed and all later ones, after %i lines', async (count) => {
    const screen = screenAfter(printed(1, count));
    const { restore } = screen.lend();
    void screen.write(Buffer.from(printed(count + 1, count + 30)));
    expect((await shown(await restore())).lines).toEqual([...numbers(count - 3, count + 30), '']);
  });

  it('is left alone if the program only prints lines, and has printed none meanwhile', async () => {
    expect(await screenAfter('done\r\n').lend().restore()).toBe('');
    expect(await screenAfter('Name? ').lend().restore()).toContain('Name?');
    expect(await screenAfter('\x1b[?2004h').lend().restore()).toContain('\x1b[?2004h');
  });
});
