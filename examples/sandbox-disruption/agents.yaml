# Two claimed sandboxes that cannot be evicted, and an idle one that can.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: agent
  annotations:
    kube-headroom.dev/disruption-control: "true"
    # Short, so that a drain can be watched to its end. The default is 600.
    kube-headroom.dev/max-drain-delay-seconds: "10"
spec:
  podTemplate:
    spec:
      containers:
        - name: agent
          image: python:3.13-slim
          command: [sleep, infinity]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: agents
spec:
  replicas: 1
  sandboxTemplateRef: { name: agent }
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: research
spec:
  warmPoolRef: { name: agents }
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: review
spec:
  warmPoolRef: { name: agents }
