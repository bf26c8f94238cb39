# The hook fails in every sandbox. All five are tried, one at a time, and the op ends Failed.
apiVersion: kube-headroom.dev/v1alpha1
kind: SandboxUpdateOps
metadata:
  name: failing-hook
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
        command: [sh, -c, exit 1]
  updateStrategy:
    maxUnavailable: 1
    failurePolicy: Continue
