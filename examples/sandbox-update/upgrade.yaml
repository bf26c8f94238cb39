# Two at a time. It stops at the second failure, and an upgrade that takes five minutes is one.
apiVersion: kube-headroom.dev/v1alpha1
kind: SandboxUpdateOps
metadata:
  name: upgrade
spec:
  selector:
    matchLabels: { app: agent }
  patch:
    spec:
      containers:
        - name: agent
          image: python:3.13
  lifecycle:
    postUpgrade:
      exec:
        command: [python, --version]
  updateStrategy:
    maxUnavailable: 2
    maxFailures: 1
    progressDeadlineSeconds: 300
