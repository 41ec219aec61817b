{{- $groups := dict "GameServer" "agones.dev" "GameServerSet" "agones.dev" "Fleet" "agones.dev" "FleetAutoscaler" "autoscaling.agones.dev" }}
{{- range $kind, $group := $groups }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.{{ $group }}
spec:
  group: {{ $group }}
  scope: Namespaced
  names: {kind: {{ $kind }}, plural: {{ lower $kind }}s}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              default: {state: PortAllocation}
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: sdk, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sdk}
rules:
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sdk, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sdk}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:serviceaccount:default:sdk"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: {{ .Release.Namespace }}}
spec:
  replicas: 1
  selector:
    matchLabels: {app: controller}
  minReadySeconds: {{ .Values.minReadySeconds | default 0 }}
  template:
    metadata:
      labels: {app: controller}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: controller
          image: agonize.invalid/hollow:1
          command: {{ toJson .Values.command }}
          env:
            - {name: SIDECAR_IMAGE, value: agonize.invalid/hollow:1}
            - {name: SDK_SERVICE_ACCOUNT, value: sdk}
            - {name: FEATURE_GATES, value: {{ quote .Values.agones.featureGates }}}
            - {name: CLOUD_PRODUCT, value: {{ quote .Values.agones.cloudProduct }}}
