# Ten pods. During a rollout at least eight are available, and at most twelve exist.
apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata:
  name: web
spec:
  replicas: 10
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: app
          image: nginx:1.27
  progressDeadlineSeconds: 600
  updateStrategy:
    maxUnavailable: 20%
    maxSurge: 20%
