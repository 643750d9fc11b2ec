// Makes a local volume for each claim, and deletes it with the claim. The kubelet applies fsGroup to these, unlike hostPath.
import { mkdir, rm } from 'node:fs/promises';
import { call, watch } from './api.mjs';

const PROVISIONER = 'testbed.lea.dev/local';
const VOLUMES = '/api/v1/persistentvolumes';

async function provision({ metadata: { namespace, name, uid }, spec }) {
  const path = `${process.env.CLUSTER}/volumes/${uid}`;
  await mkdir(path, { recursive: true });
  const onNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['node'] }] };
  await call('POST', VOLUMES, {
    metadata: { name: `pvc-${uid}`, annotations: { 'pv.kubernetes.io/provisioned-by': PROVISIONER } },
    spec: {
      local: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [onNode] } },
      claimRef: { namespace, name, uid },
      capacity: spec.resources.requests,
      accessModes: spec.accessModes,
      storageClassName: spec.storageClassName,
      persistentVolumeReclaimPolicy: 'Delete',
    },
  });
}

async function discard({ metadata, spec }) {
  await rm(spec.local.path, { recursive: true, force: true });
  await call('DELETE', `${VOLUMES}/${metadata.name}`);
}

const isWanted = ({ metadata, spec }) =>
  !spec.volumeName && metadata.annotations?.['volume.kubernetes.io/storage-provisioner'] === PROVISIONER;
const isReleased = ({ metadata, status }) =>
  status.phase === 'Released' && metadata.annotations?.['pv.kubernetes.io/provisioned-by'] === PROVISIONER;

const seen = new Set();
/** A watch's handler, which acts once on each object that passes a test. */
const oncePer = (isDue, act) => (object) => {
  if (seen.has(object.metadata.uid) || !isDue(object)) return;
  seen.add(object.metadata.uid);
  act(object);
};

await watch('/api/v1/persistentvolumeclaims', oncePer(isWanted, provision));
await watch(VOLUMES, oncePer(isReleased, discard));
