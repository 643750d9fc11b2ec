import { createProgram } from './program.ts';
import { execute, fail } from './root.ts';

// The entry of dist/cli.cjs, the whole program.
createProgram(process.argv.slice(2)).then(execute).catch(fail);
