{{- if not .Values.placeholders.priorityClassName -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "trialyard.clusterName" . }}-placeholder
  labels:
    {{- include "trialyard.labels" . | nindent 4 }}
description: Pods that show waiting trials to a cluster autoscaler, and yield to any real pod.
value: -1
preemptionPolicy: Never
{{- end }}
