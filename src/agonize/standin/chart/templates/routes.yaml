{{- $namespace := .Release.Namespace }}
{{- $ca := genCA "standin-ca" 365 }}
{{- $server := genSignedCert "standin" nil (list (printf "standin-extensions.%s.svc" $namespace)) 365 $ca }}
{{- $client := genSignedCert "standin-client" nil nil 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: standin-tls, namespace: {{ $namespace }}}
data: {ca.crt: {{ b64enc $ca.Cert }}, tls.crt: {{ b64enc $server.Cert }}, tls.key: {{ b64enc $server.Key }}}
---
apiVersion: v1
kind: Secret
metadata: {name: allocator-tls-ca, namespace: {{ $namespace }}}
data: {tls-ca.crt: {{ b64enc $ca.Cert }}}
{{- range .Values.gameservers.namespaces }}
---
apiVersion: v1
kind: Secret
metadata: {name: allocator-client.default, namespace: {{ . }}}
type: kubernetes.io/tls
data: {tls.crt: {{ b64enc $client.Cert }}, tls.key: {{ b64enc $client.Key }}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: agones-allocator, namespace: {{ $namespace }}}
spec:
  type: NodePort
  selector: {standin: allocator}
  ports:
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: v1
kind: Service
metadata: {name: standin-extensions, namespace: {{ $namespace }}}
spec:
  selector: {standin: extensions}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.allocation.agones.dev}
spec:
  group: allocation.agones.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 10
  service: {name: standin-extensions, namespace: {{ $namespace }}}
  caBundle: {{ b64enc $ca.Cert }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: standin}
webhooks:
  - name: standin.agonize.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig:
      service: {name: standin-extensions, namespace: {{ $namespace }}, path: /admit}
      caBundle: {{ b64enc $ca.Cert }}
    rules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE]}
      - apiGroups: [agones.dev, autoscaling.agones.dev]
        apiVersions: [v1]
        resources: [fleets, fleetautoscalers]
        operations: [CREATE, UPDATE]
