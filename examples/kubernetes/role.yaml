# All that lea needs to run tasks in a namespace:
#   kubectl --namespace NAMESPACE apply --filename role.yaml
#   kubectl --namespace NAMESPACE create rolebinding lea --role lea --user USER
# Whoever may create pods can mount any Secret or volume beside them, so give lea a namespace of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lea
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [create, get, list, watch, delete]
  # A WebSocket opens with a GET, and newer clusters ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # No other verb: `patch` and `deletecollection` answer with the Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  # To say why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list, delete]
