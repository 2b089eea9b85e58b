{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "trialyard.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "trialyard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: reports}]
      from:
        # Trials.
        - podSelector:
            matchExpressions: [{key: trialyard.dev/owner, operator: Exists}]
          {{- with .Values.watchNamespaces }}
          namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
          {{- else }}
          namespaceSelector: {}
          {{- end }}
        # A standby that passes their reports on.
        - podSelector:
            matchLabels:
              {{- include "trialyard.selector" . | nindent 14 }}
    - ports: [{port: metrics}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
