export { claude } from './claude.ts';
export { codex } from './codex.ts';
export { copilot } from './copilot.ts';
export { gemini } from './gemini.ts';
export { kilo } from './kilo.ts';
export { opencode } from './opencode.ts';
export { pi } from './pi.ts';
export { qwen } from './qwen.ts';
