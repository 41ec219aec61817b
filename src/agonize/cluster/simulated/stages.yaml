# All that KWOK does here: a node is Ready, a Pod runs as soon as it is bound, and goes as soon as it is deleted.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-is-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: '.status.conditions[]? | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  next:
    statusTemplate: |
      conditions:
        - {type: Ready, status: "True", reason: Simulated, lastHeartbeatTime: "{{ Now }}"}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-runs}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .status.phase, operator: In, values: [Pending]}
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
  next:
    # Without SidecarContainers, Agones wants a container id before it calls a server Ready.
    statusTemplate: |
      {{ $pod := .metadata }}
      phase: Running
      podIP: "{{ PodIPWith .spec.nodeName false $pod.uid $pod.name $pod.namespace }}"
      conditions: [{type: Ready, status: "True"}]
      {{ range $field, $containers := dict "containerStatuses" .spec.containers "initContainerStatuses" .spec.initContainers }}
      {{ $field }}:
        {{ range $containers }}
        - name: "{{ .name }}"
          containerID: "simulated://{{ $pod.uid }}-{{ .name }}"
          ready: true
          state: {running: {startedAt: "{{ Now }}"}}
        {{ end }}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-goes}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
  next: {delete: true}
