/** A pre-release sorts before its release. What a packager appends (`+ds1`, `-0ubuntu2`) is ignored. */
function partsOf(version: string): number[] | undefined {
  const match = /^(?:v|release-)?(\d+)\.(\d+)(?:\.(\d+))?(?:[-~](alpha|beta|rc)\.?(\d*))?/.exec(version);
  if (!match) return undefined;
  const [, major, minor, patch = 0, stage = 'final', step = 0] = match;
  return [major, minor, patch, ['alpha', 'beta', 'rc', 'final'].indexOf(stage), step].map(Number);
}

export function isVersion(text: string | undefined): text is string {
  return text !== undefined && partsOf(text) !== undefined;
}

/** What is no version is older than any. */
export function isOlder(version: string, than: string): boolean {
  const [ours = [], theirs = []] = [partsOf(version), partsOf(than)];
  const difference = theirs.map((part, index) => (ours[index] ?? -1) - part).find((gap) => gap !== 0);
  return (difference ?? 0) < 0;
}

export function isSameSeries(one: string, other: string): boolean {
  return partsOf(one)?.slice(0, 2).join() === partsOf(other)?.slice(0, 2).join();
}

/** The release to move to, given the first fixed one of each series, oldest first. Undefined when `version` will do. */
export function upgradeFor(version: string, minimums: string[]): string | undefined {
  const own = minimums.find((minimum) => isSameSeries(version, minimum));
  return (own ? [own] : minimums).find((minimum) => isOlder(version, minimum));
}
