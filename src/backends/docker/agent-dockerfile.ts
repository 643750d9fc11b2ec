import { readFileSync } from 'node:fs';
import { IMAGE_DEFAULTS } from '../../config/image.ts';
import { trustVariables } from '../../policy/trust.ts';
import { installed } from '../../system/installation.ts';
import type { SandboxPlan } from '../backend.ts';
import type { ImagePlan } from '../image.ts';

/** Stands in the Dockerfile for the image that has lea's Node. */
export const RUNTIME_IMAGE = 'lea-runtime';

export function isForeign({ dockerfile, base }: ImagePlan): boolean {
  return dockerfile !== null || base !== IMAGE_DEFAULTS.base;
}

export function hasFeatures({ features }: ImagePlan): boolean {
  return Object.keys(features).length > 0;
}

/** Lets the steps after it see the variables that name the company's authorities. */
export function trustArguments(): string {
  return `ARG ${Object.keys(trustVariables()).join(' ')}\n`;
}

/** Optional layers go after the big ones, which every image then shares, and before setuid bits are cleared. */
export function agentDockerfile({ image, nested }: SandboxPlan): string {
  const text = (path: string) => readFileSync(installed('image', path), 'utf8');
  const foreign = isForeign(image);
  const ofDebian = [nested && 'nested', image.toolchains.some((name) => name !== 'python') && 'image.toolchains'];
  const needsApt = ofDebian.find(Boolean);
  const features = () => text('agent/features').replace('# trust\n', trustArguments);
  // A feature can replace the Node of lea's own base.
  const ownNode = foreign ? '' : `COPY --from=${RUNTIME_IMAGE} /lea/node/ /lea/node/\n`;
  return text('agent/Dockerfile')
    .replace(/^FROM .*\n/m, (from) => {
      const check = `RUN command -v apt-get || { echo 'lea: unfit: no-apt ${needsApt}' && exit 1; }\n`;
      return foreign ? from + text('agent/foreign-base') + (needsApt ? check : '') : from;
    })
    .replace(/^# The standard tools\..*^# The standard tools end\.\n/ms, (own) =>
      foreign ? text('agent/foreign-tools') : own,
    )
    .replace('# nested/layers\n', () => (nested ? text('nested/layers') : ''))
    .replace('# toolchains/*\n', () => image.toolchains.map((name) => text(`toolchains/${name}`)).join('\n'))
    .replace('# agent/features\n', () => (hasFeatures(image) ? ownNode + features() : ''))
    .replace('# agent/packages\n', () => (image.packages.length > 0 ? text('agent/packages') : ''));
}
