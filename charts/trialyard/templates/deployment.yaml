{{- $name := include "trialyard.name" . -}}
{{- $mountsCertificate := and .Values.tls.enabled .Values.tls.secretName -}}
apiVersion: apps/v1
kind: Deployment
{{ include "trialyard.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "trialyard.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "trialyard.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if get $.Values $field }}
      {{- pick $.Values $field | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "trialyard.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "trialyard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config=/etc/trialyard/config/config.yaml
            # Every address, of IPv4 and of IPv6.
            - --address=
            - --report-port=8080
            - --health-port=8081
            - --metrics-port=9090
            - --report-url={{ ternary "https" "http" .Values.tls.enabled }}://{{ $name }}.$(POD_NAMESPACE).svc:8080
            - --leader-elect
            - --lease-namespace=$(POD_NAMESPACE)
            - --lease-name={{ $name }}
            - --advertise-address=$(POD_IP)
            - {{ print "--helper-image=" (.Values.helperImage | default (include "trialyard.image" .)) | quote }}
            - --placeholder-priority-class={{ .Values.placeholders.priorityClassName | default (print (include "trialyard.clusterName" .) "-placeholder") }}
            - {{ print "--sidecar-image=" (include "trialyard.image" .) | quote }}
            {{- with .Values.placeholders.image }}
            - {{ print "--pause-image=" . | quote }}
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- range uniq .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if $mountsCertificate }}
            - --tls-cert=/etc/trialyard/tls/tls.crt
            - --tls-key=/etc/trialyard/tls/tls.key
            - --tls-ca=/etc/trialyard/tls/ca.crt
            {{- else if .Values.tls.enabled }}
            - --tls-secret={{ include "trialyard.tlsSecret" . }}
            {{- end }}
            {{- if .Values.crds.install }}
            - --upgrade-crds
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: reports, containerPort: 8080}
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 9090}
          # A large cluster takes a while to list.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 10
            timeoutSeconds: 10
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/trialyard/config, readOnly: true}
            {{- if $mountsCertificate }}
            - {name: tls, mountPath: /etc/trialyard/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if $mountsCertificate }}
        - name: tls
          secret: {secretName: {{ quote .Values.tls.secretName }}}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "trialyard.metadata" (dict "root" .) }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "trialyard.selector" . | nindent 6 }}
{{- end }}
