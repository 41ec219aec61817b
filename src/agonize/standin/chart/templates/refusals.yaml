{{- $bugs := .Files.Get "planted-bugs.yaml" | fromYaml }}
{{- if and .Values.fault (not (hasKey $bugs (toString .Values.fault))) }}
{{- fail (printf "The stand-in has no planted bug %q. Its chart lists them in planted-bugs.yaml." (toString .Values.fault)) }}
{{- end }}
{{- range $gate, $on := .Files.Get "defaultfeaturegates.yaml" | fromYaml }}
{{- if has (printf "%s=%t" $gate (not $on)) (splitList "&" $.Values.agones.featureGates) }}
{{- fail (printf "The stand-in cannot switch the feature gate %s, which is always %t there." $gate $on) }}
{{- end }}
{{- end }}
