import { crc32 } from 'node:zlib';
import { Cursor, Damaged } from './encoding.ts';

// The refs in one table: see Documentation/technical/reftable in git. Its logs and its index of objects are not read.

const ID_BYTES = new Map([
  ['sha1', 20],
  ['s256', 32],
]);
/** After a copy of the header: five positions and a checksum. */
const FOOTER_BYTES = 44;
const BLOCK = { refs: 0x72, index: 0x69, objects: 0x6f, logs: 0x67 };
const VALUE = { deletion: 0, id: 1, peeled: 2, symbolic: 3 };
const ZLIB_MARK = 0x78;
const MAX_NAME_BYTES = 32 * 1024;

/** Told of each ref, with one character for each byte. A deleted ref has no value. */
export type RefVisitor = (name: string, value: string | undefined) => void;

interface Layout {
  headerBytes: number;
  blockBytes: number;
  idBytes: number;
  /** Where the refs and their index end. */
  end: number;
  /** Where the top of that index is, or 0. */
  index: number;
}

/** Throws if the table is damaged. Its blocks have no checksum, so all that git would find a ref by is checked. */
export function visitTable(table: Buffer, visit: RefVisitor): void {
  const { headerBytes, blockBytes, idBytes, end, index } = layoutOf(table);
  const lastNames = new Map<number, string>();
  let last = '';
  const onRef = (name: string, type: number, cursor: Cursor) => {
    if (name <= last) throw new Damaged();
    last = name;
    // When the ref was last changed.
    cursor.varint();
    visit(name, refValue(type, cursor, idBytes));
  };
  const onIndex = (name: string, type: number, cursor: Cursor) => {
    if (type !== 0 || lastNames.get(cursor.varint()) !== name) throw new Damaged();
  };

  // The first block counts the file's header as its own.
  for (let start = 0, at = headerBytes; at < end; at = start) {
    const isIndex = table[at] === BLOCK.index && index > 0;
    const blockEnd = start + table.readUIntBE(at + 1, 3);
    if ((!isIndex && table[at] !== BLOCK.refs) || blockEnd > end || blockEnd <= at) throw new Damaged();
    lastNames.set(start, visitBlock(table.subarray(start, blockEnd), at - start + 4, isIndex ? onIndex : onRef));
    const next = blockEnd < end && table[blockEnd] === 0 ? start + blockBytes : blockEnd;
    if (next < blockEnd || next > end || table.subarray(blockEnd, next).some(Boolean)) throw new Damaged();
    start = next;
  }
  if (index > 0 && (!lastNames.has(index) || table[index] !== BLOCK.index)) throw new Damaged();
}

function layoutOf(table: Buffer): Layout {
  const version = table[4];
  const headerBytes = version === 1 ? 24 : 28;
  const idBytes = ID_BYTES.get(version === 1 ? 'sha1' : table.toString('latin1', 24, 28));
  const footer = table.length - FOOTER_BYTES - headerBytes;
  if (table.toString('latin1', 0, 4) !== 'REFT' || (version !== 1 && version !== 2) || !idBytes) throw new Damaged();
  if (footer < headerBytes || table.compare(table, 0, headerBytes, footer, footer + headerBytes)) throw new Damaged();
  if (crc32(table.subarray(footer, -4)) !== table.readUInt32BE(table.length - 4)) throw new Damaged();

  const field = (number: number) => Number(table.readBigUInt64BE(footer + headerBytes + 8 * number));
  const [index, objects, logs] = [field(0), Math.floor(field(1) / 32), field(3)];
  if ((objects && table[objects] !== BLOCK.objects) || (logs && table[logs] !== BLOCK.logs)) throw new Damaged();
  const hasOnlyLogs = table[headerBytes] === BLOCK.logs && !objects && !logs;
  // Logs are compressed, and the mark of that tells them from refs with a wrong first byte.
  if (hasOnlyLogs && table[headerBytes + 4] !== ZLIB_MARK) throw new Damaged();
  const end = hasOnlyLogs ? headerBytes : objects || logs || footer;
  return { headerBytes, blockBytes: table.readUIntBE(5, 3), idBytes, end, index };
}

/** Gives the block's last name. `onRecord` reads what follows each name. */
function visitBlock(block: Buffer, at: number, onRecord: (name: string, type: number, cursor: Cursor) => void): string {
  // The block ends with a list of records that spell their whole name, where a search can start.
  const listEnd = block.length - 2;
  const end = listEnd - 3 * block.readUInt16BE(listEnd);
  if (end <= at || end === listEnd) throw new Damaged();
  const cursor = new Cursor(block.subarray(0, end), at);
  let [name, listed] = ['', end];
  while (cursor.at < end) {
    const isListed = listed < listEnd && block.readUIntBE(listed, 3) === cursor.at;
    if (isListed) listed += 3;
    const kept = cursor.varint();
    const lengthAndType = cursor.varint();
    if (kept > (isListed ? 0 : name.length)) throw new Damaged();
    name = name.slice(0, kept) + cursor.text(Math.floor(lengthAndType / 8), 'latin1');
    if (name.length > MAX_NAME_BYTES) throw new Damaged();
    onRecord(name, lengthAndType % 8, cursor);
  }
  if (listed !== listEnd) throw new Damaged();
  return name;
}

function refValue(type: number, cursor: Cursor, idBytes: number): string | undefined {
  switch (type) {
    case VALUE.deletion:
      return undefined;
    case VALUE.id:
      return cursor.text(idBytes, 'hex');
    case VALUE.peeled:
      return cursor.text(2 * idBytes, 'hex').slice(0, 2 * idBytes);
    case VALUE.symbolic:
      return `ref: ${cursor.text(cursor.varint(), 'latin1')}`;
    default:
      throw new Damaged();
  }
}
