import * as z from 'zod';

const dnsName = (what: string) => z.string().regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, `expected the name of ${what}`);

export const kubernetesSchema = z.strictObject({
  context: z.string().min(1).nullable(),
  namespace: dnsName('a namespace').nullable(),
  registry: z
    .string()
    .regex(/^[\w.-]+(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*\/?$/, 'expected a host and a path, like registry.example.com/team')
    .nullable(),
  storageClass: dnsName('a storage class').nullable(),
  volumeSize: z.string().regex(/^[1-9]\d*[MGT]i$/, 'expected a size like 20Gi'),
  deadlineHours: z.number().positive(),
});

export type KubernetesSettings = z.infer<typeof kubernetesSchema>;

export const KUBERNETES_DEFAULTS: KubernetesSettings = {
  context: null,
  namespace: null,
  registry: null,
  storageClass: null,
  volumeSize: '10Gi',
  deadlineHours: 24,
};
