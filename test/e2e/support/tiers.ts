import { describe, type TestContext, type TestOptions, test } from 'vitest';

/** The options of a test or suite that only `npm run test:full` runs. A row of a table takes them as `...FULL`. */
export const FULL = { tags: ['full'] };

export const fullUnless = (isInCi: boolean): TestOptions => (isInCi ? {} : FULL);

/** The rows that the default tier runs. Left out, they are those that do not carry `FULL`. */
type InCi<Row> = readonly Row[] | ((row: Row) => boolean);
type Body<Row> = (row: Row, context: TestContext) => unknown;

function tagsOf(row, inCi: InCi<unknown> = () => !row.tags?.includes('full')): string[] {
  const isInCi = typeof inCi === 'function' ? inCi(row) : inCi.includes(row);
  return [...(isInCi ? [] : FULL.tags), ...((row.backend ?? row) === 'kubernetes' ? ['cluster'] : [])];
}

/** Vitest gives all the rows of a table the same tags, so each row becomes a table of its own. */
function table(kind: typeof test | typeof describe) {
  return <Row>(rows: readonly Row[], inCi?: InCi<Row>) =>
    (title: string, ...rest: [Body<Row>] | [TestOptions, Body<Row>]) => {
      const [options, body] = rest.length === 1 ? [{}, ...rest] : rest;
      for (const row of rows) {
        kind.for([row])(title, { ...options, tags: [...(options.tags ?? []), ...tagsOf(row, inCi)] }, body);
      }
    };
}

/** As `test.for` and `describe.for`, with a tier for each row: `testEach(BACKENDS, ['docker'])`. */
export const testEach = table(test);
export const describeEach = table(describe);
