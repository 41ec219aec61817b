{{- $gates := list }}
{{- range $name, $on := .Files.Get "defaultfeaturegates.yaml" | fromYaml }}
{{- $gates = append $gates (printf "%s=%t" $name $on) }}
{{- end }}
{{- range $role := list "controller" "extensions" "allocator" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agones-{{ $role }}
  namespace: {{ $.Release.Namespace }}
  labels: {chart: {{ $.Chart.Name }}-{{ $.Chart.AppVersion }}}
  annotations: {{ toJson $.Chart.Annotations }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {standin: {{ $role }}}
  template:
    metadata:
      labels: {standin: {{ $role }}, agones.dev/role: {{ $role }}}
      annotations: {revision: {{ quote $.Release.Revision }}} # each one has new certificates
    spec:
      serviceAccountName: standin
      volumes:
        - {name: tls, secret: {secretName: standin-tls}}
      containers:
        - name: {{ $role }}
          image: {{ $.Values.image }}
          args: [{{ $role }}]
          resources:
            requests: {cpu: 100m}
          volumeMounts:
            - {name: tls, mountPath: /tls}
          {{- if ne $role "controller" }}
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1, failureThreshold: 30}
          {{- end }}
          env:
            - {name: PLANTED_BUG, value: {{ quote $.Values.fault }}}
            - {name: SIDECAR_IMAGE, value: {{ quote $.Values.image }}}
            - {name: SDK_SERVICE_ACCOUNT, value: standin-sdk}
            - {name: FEATURE_GATES, value: {{ quote $.Values.agones.featureGates }}}
            - {name: ALL_GATES, value: {{ join "&" $gates | quote }}}
            - {name: MIN_PORT, value: {{ quote $.Values.gameservers.minPort }}}
            - {name: MAX_PORT, value: {{ quote $.Values.gameservers.maxPort }}}
            - {name: ADDITIONAL_PORT_RANGES, value: {{ toJson $.Values.gameservers.additionalPortRanges | quote }}}
{{- end }}
