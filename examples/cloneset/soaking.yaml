# Four pods that serve, but must do so for over a day before they count as available.
# Release a new image, then raise maxSurge to 100%: two more pods start, and no old one goes.
apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata:
  name: soaking
spec:
  replicas: 4
  minReadySeconds: 99999
  selector:
    matchLabels: { app: soaking }
  template:
    metadata:
      labels: { app: soaking }
    spec:
      containers:
        - name: app
          image: nginx:1.27
  updateStrategy:
    maxUnavailable: 0
    maxSurge: 50%
