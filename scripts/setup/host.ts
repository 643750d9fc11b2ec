// Bundled as dist/host.js, so that `npm start` looks at the machine, and the benchmark runs Node, as lea does.
export { findEngine } from '../../src/backends/docker/discovery.ts';
export { findPaths } from '../../src/config/paths.ts';
export { FRUGAL_NODE } from '../../src/system/installation.ts';
export { findProgram, SYSTEM_PATH } from '../../src/system/programs.ts';
