{{- /*
The operator makes its own Secret. One that an earlier chart made is carried over, since running trials trust it.
*/}}
{{- if not .Values.tls.secretName }}
{{- $secret := lookup "v1" "Secret" .Release.Namespace (include "trialyard.tlsSecret" .) }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $secret) .Release.Name }}
apiVersion: v1
kind: Secret
{{ include "trialyard.metadata" (dict "root" . "suffix" "-tls") }}
  annotations:
    helm.sh/resource-policy: keep
type: kubernetes.io/tls
data:
  {{- toYaml $secret.data | nindent 2 }}
{{- end }}
{{- end }}
