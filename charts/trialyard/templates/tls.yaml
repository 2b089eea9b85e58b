{{- if and .Values.tls.enabled (not .Values.tls.secretName) }}
{{- $name := include "trialyard.name" . -}}
apiVersion: v1
kind: Secret
{{ include "trialyard.metadata" (dict "root" . "suffix" "-tls") }}
type: kubernetes.io/tls
data:
  {{- /* Running trials trust the authority that they started with, so an upgrade must keep it. */}}
  {{- with lookup "v1" "Secret" .Release.Namespace (print $name "-tls") }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  {{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
  {{- $authority := genCA "trialyard-ca" 3650 }}
  {{- $certificate := genSignedCert "trialyard" nil (list $host) 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  {{- end }}
{{- end }}
