{{- $open := dict "type" "object" "x-kubernetes-preserve-unknown-fields" true }}
{{- range $kind, $about := .Files.Get "kinds.yaml" | fromYaml }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.{{ $about.group }}
spec:
  group: {{ $about.group }}
  scope: Namespaced
  names: {kind: {{ $kind }}, plural: {{ lower $kind }}s}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {{ $about.subresources | default dict | toJson }}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec: {{ merge $about.spec $open | toJson }}
            status: {{ toJson $open }}
{{- end }}
