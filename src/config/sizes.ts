const UNITS = 'mgt';

/** A size as settings give it, such as `512m` or `8 GiB`. */
export const SIZE = /^\d*\.?\d+ ?[mgt](i?b)?$/i;

export function toBytes(size: string): number {
  return Number.parseFloat(size) * 1024 ** (2 + UNITS.indexOf(size.toLowerCase().replace(/[^mgt]/g, '')));
}
