import { INSIDE } from '../../policy/inside.ts';
import { updateHome } from './update-home.ts';

// A program of its own, so that the guest, which every hook starts, carries none of its parsers.
const [taken = ''] = process.argv.slice(2);
for (const problem of updateHome(INSIDE.home, taken, process.env.LEA_REGISTRIES ?? '')) {
  process.stderr.write(`lea: warning: ${problem}\n`);
}
