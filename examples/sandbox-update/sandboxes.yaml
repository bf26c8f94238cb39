# Five sandboxes to upgrade. They need OpenKruise Agents, whose controller runs their pods.
apiVersion: v1
kind: List
items:
  - apiVersion: agents.kruise.io/v1alpha1
    kind: Sandbox
    metadata: { name: agent-1, labels: { app: agent } }
    spec: &spec
      template:
        spec:
          containers:
            - name: agent
              image: python:3.12
              command: [sleep, infinity]
  - apiVersion: agents.kruise.io/v1alpha1
    kind: Sandbox
    metadata: { name: agent-2, labels: { app: agent } }
    spec: *spec
  - apiVersion: agents.kruise.io/v1alpha1
    kind: Sandbox
    metadata: { name: agent-3, labels: { app: agent } }
    spec: *spec
  - apiVersion: agents.kruise.io/v1alpha1
    kind: Sandbox
    metadata: { name: agent-4, labels: { app: agent } }
    spec: *spec
  - apiVersion: agents.kruise.io/v1alpha1
    kind: Sandbox
    metadata: { name: agent-5, labels: { app: agent } }
    spec: *spec
