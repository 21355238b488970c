apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: runguard
  labels: {app.kubernetes.io/name: runguard}
spec:
  # Two would each see a part of a session. For more, see docs/cluster.md.
  replicas: 1
  serviceName: runguard
  selector:
    matchLabels: {app.kubernetes.io/name: runguard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: runguard}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8888"}
    spec:
      automountServiceAccountToken: false
      # The proxy lets calls under way finish, and state is saved after that.
      terminationGracePeriodSeconds: 660
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: runguard
          args: [--config, /etc/runguard/config.yaml]
          env:
            # The pod waits until you have made this secret.
            - name: RUNGUARD_TOKEN
              valueFrom: {secretKeyRef: {name: runguard-token, key: token}}
            # About three quarters of the memory limit. RunGuard's state takes at most a third of this.
            - {name: GOMEMLIMIT, value: 1500MiB}
          resources:
            requests: {cpu: 250m, memory: 2Gi}
            limits: {memory: 2Gi}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: gate, containerPort: 4390}
            - {name: proxy, containerPort: 4392}
            - {name: metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          # Saved state is loaded before the collector is ready.
          startupProbe:
            httpGet: {path: /, port: health}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /, port: health}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /, port: health}
            timeoutSeconds: 3
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/runguard, readOnly: true}
            - {name: admin, mountPath: /run/secrets/runguard, readOnly: true}
            - {name: state, mountPath: /var/lib/runguard}
      volumes:
        - name: config
          configMap: {name: runguard}
        # The pod waits until you have made this secret.
        - name: admin
          secret: {secretName: runguard-admin}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
