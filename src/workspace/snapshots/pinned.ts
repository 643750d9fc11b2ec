export * from '../../system/pinned.ts';
