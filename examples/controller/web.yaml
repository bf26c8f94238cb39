apiVersion: v1
kind: ConfigMap
metadata:
  name: web # selects the pods of this namespace that are labelled app=web
  labels:
    example.com/restart: "true"
  annotations:
    kube-headroom.dev/max-unavailable: "2"
data:
  replicas: "5"
  restartAt: "2030-01-01T02:00:00Z"
