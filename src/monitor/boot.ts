// The entry of dist/boot.cjs, which runs the bundle that is its first argument, as Node would but sooner.
import { runBundle } from '../system/code-cache.ts';

process.argv.splice(1, 1);
runBundle(process.argv[1] ?? '');
