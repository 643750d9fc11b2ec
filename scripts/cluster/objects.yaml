apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: { storageclass.kubernetes.io/is-default-class: "true" }
provisioner: testbed.lea.dev/local
---
# As most clouds' classes do, this one makes a volume only once a pod needs it.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: late }
provisioner: testbed.lea.dev/local
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: { name: gvisor }
handler: gvisor
