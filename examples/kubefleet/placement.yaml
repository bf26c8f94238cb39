# Places the namespace `web` on five clusters, and has Headroom roll them one at a time.
# KubeFleet does not let a placement leave the strategy External: see docs/kubefleet.md first.
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata:
  name: web
  annotations:
    kube-headroom.dev/managed: "true"
    kube-headroom.dev/max-unavailable: "1"
    kube-headroom.dev/max-surge: "0"
    kube-headroom.dev/deletion-timeout-seconds: "300"
spec:
  resourceSelectors:
    - { group: "", version: v1, kind: Namespace, name: web }
  policy:
    placementType: PickN
    numberOfClusters: 5
  strategy:
    type: External
