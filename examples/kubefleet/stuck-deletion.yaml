# A hub as `kubectl get -o yaml` would show it, cut down to what matters: five clusters are wanted,
# three are ready on the old snapshot, two are stuck being deleted, and two replacements wait.
#
#   headroom plan -f examples/kubefleet/stuck-deletion.yaml --now 2026-01-01T12:01:00Z   # waits
#   headroom plan -f examples/kubefleet/stuck-deletion.yaml --now 2026-01-01T12:05:00Z   # moves
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata:
  name: web
  annotations:
    kube-headroom.dev/managed: "true"
    kube-headroom.dev/max-unavailable: "1"
    kube-headroom.dev/max-surge: "0"
spec:
  policy: { placementType: PickN, numberOfClusters: 5 }
  strategy: { type: External }
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceSnapshot
metadata:
  name: web-1-snapshot
  labels:
    kubernetes-fleet.io/parent-CRP: web
    kubernetes-fleet.io/resource-index: "1"
    kubernetes-fleet.io/is-latest-snapshot: "true"
  annotations: { kubernetes-fleet.io/resource-hash: 9f2c }
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: web-athens
  generation: 2
  labels: { kubernetes-fleet.io/parent-CRP: web }
spec: { state: Bound, targetCluster: athens, resourceSnapshotName: web-0-snapshot }
status:
  conditions: [{ type: Available, status: "True", observedGeneration: 2 }]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: web-berlin
  generation: 2
  labels: { kubernetes-fleet.io/parent-CRP: web }
spec: { state: Bound, targetCluster: berlin, resourceSnapshotName: web-0-snapshot }
status:
  conditions: [{ type: Available, status: "True", observedGeneration: 2 }]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: web-cairo
  generation: 2
  labels: { kubernetes-fleet.io/parent-CRP: web }
spec: { state: Bound, targetCluster: cairo, resourceSnapshotName: web-0-snapshot }
status:
  conditions: [{ type: Available, status: "True", observedGeneration: 2 }]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: web-delhi
  generation: 3
  labels: { kubernetes-fleet.io/parent-CRP: web }
  deletionTimestamp: "2026-01-01T12:00:00Z"
  finalizers: [example.com/hold]
spec: { state: Bound, targetCluster: delhi, resourceSnapshotName: web-0-snapshot }
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: web-essen
  generation: 3
  labels: { kubernetes-fleet.io/parent-CRP: web }
  deletionTimestamp: "2026-01-01T12:00:00Z"
  finalizers: [example.com/hold]
spec: { state: Bound, targetCluster: essen, resourceSnapshotName: web-0-snapshot }
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: web-fez
  generation: 1
  labels: { kubernetes-fleet.io/parent-CRP: web }
spec: { state: Scheduled, targetCluster: fez }
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: web-graz
  generation: 1
  labels: { kubernetes-fleet.io/parent-CRP: web }
spec: { state: Scheduled, targetCluster: graz }
