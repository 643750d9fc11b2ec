export * from '../../system/names.ts';
