import protobuf from 'protobufjs/minimal.js';

// The numbers of the fields in BuildKit's StatusResponse, and in its Vertex and VertexLog.
const STATUS = { steps: 1, logs: 3 };
const STEP = { digest: 1, name: 3, isCached: 4, started: 5 };
const LOG = { text: 4 };
const LENGTH_DELIMITED = 2;

export interface Status {
  /** A step is named again whenever it changes. */
  started: { id: string; name: string }[];
  output: string;
}

/** Reads one of BuildKit's reports of progress. One that cannot be read says nothing. */
export function readStatus(base64: string): Status {
  try {
    const status = fieldsOf(Buffer.from(base64, 'base64'));
    const all = (field: number) => (status.get(field) ?? []).map(fieldsOf);
    return {
      started: all(STATUS.steps)
        .filter((step) => step.has(STEP.started) && !step.has(STEP.isCached))
        .map((step) => ({ id: String(step.get(STEP.digest)), name: String(step.get(STEP.name)) })),
      output: all(STATUS.logs)
        .flatMap((log) => log.get(LOG.text) ?? [])
        .join(''),
    };
  } catch {
    return { started: [], output: '' };
  }
}

/** Of a number or a flag, only that it is there. */
function fieldsOf(message: Buffer): Map<number, Buffer[]> {
  const fields = new Map<number, Buffer[]>();
  const reader = protobuf.Reader.create(message);
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    const values = fields.get(tag >>> 3) ?? [];
    fields.set(tag >>> 3, values);
    if ((tag & 7) === LENGTH_DELIMITED) values.push(Buffer.from(reader.bytes()));
    else reader.skipType(tag & 7);
  }
  return fields;
}
