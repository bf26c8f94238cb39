# Apply this on the hub. The canary goes first and soaks; prod waits for `headroom approve web`.
apiVersion: kube-headroom.dev/v1alpha1
kind: FleetRollout
metadata:
  name: web
spec:
  clusterSelector:
    matchExpressions: [{ key: tier, operator: In, values: [canary, prod] }]
  strategy:
    maxUnavailable: 1
    progressDeadlineSeconds: 15
    stages:
      - { name: canary, clusterSelector: { matchLabels: { tier: canary } }, soakSeconds: 3 }
      - { name: prod, clusterSelector: { matchLabels: { tier: prod } }, approval: true }
  overrides:
    - clusterSelector: { matchLabels: { tier: prod } }
      target: { kind: Deployment, name: web }
      patch: [{ op: replace, path: /spec/replicas, value: 3 }]
  manifests:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: { name: web, namespace: shop }
      spec:
        replicas: 1
        selector: { matchLabels: { app: web } }
        template:
          metadata: { labels: { app: web } }
          spec:
            containers:
              - name: web
                image: nginx:1.27
                envFrom: [{ configMapRef: { name: web } }]
                ports: [{ containerPort: 80 }]
                resources: { requests: { cpu: "0.1" } }
    - apiVersion: v1
      kind: Service
      metadata: { name: web, namespace: shop }
      spec:
        selector: { app: web }
        ports: [{ port: 80 }]
    - apiVersion: v1
      kind: ConfigMap
      metadata: { name: web, namespace: shop }
      data: { GREETING: hello }
    - apiVersion: v1
      kind: Namespace
      metadata: { name: shop }
