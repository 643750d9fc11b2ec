import { beforeEach } from 'vitest';
import { publishImages } from './namespace.ts';

// The first to ask waits for a build and a push, which is no part of its own time.
beforeEach(async ({ task }) => {
  if (task.tags.includes('cluster')) await publishImages();
}, 900_000);
