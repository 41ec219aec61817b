apiVersion: v1
kind: ServiceAccount
metadata: {name: standin, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: standin}
rules:
  - {apiGroups: [agones.dev, autoscaling.agones.dev], resources: ["*"], verbs: ["*"]}
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: standin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: standin}
subjects:
  - {kind: ServiceAccount, name: standin, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: standin-sdk}
rules:
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [get, patch, watch]}
{{- range .Values.gameservers.namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: standin-sdk, namespace: {{ . }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: standin-sdk, namespace: {{ . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: standin-sdk}
subjects:
  - {kind: ServiceAccount, name: standin-sdk, namespace: {{ . }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: standin-games, namespace: {{ . }}}
spec:
  maxUnavailable: 0
  selector:
    matchLabels: {agones.dev/safe-to-evict: "false"}
{{- end }}
