apiVersion: v1
kind: Service
{{ include "trialyard.metadata" (dict "root" .) }}
spec:
  selector:
    {{- include "trialyard.selector" . | nindent 4 }}
  ports:
    - {name: reports, port: 8080, targetPort: reports}
    - {name: metrics, port: 9090, targetPort: metrics}
