# What agents and Prometheus reach. The admin listener is left out: use kubectl port-forward.
apiVersion: v1
kind: Service
metadata:
  name: runguard
  labels: {app.kubernetes.io/name: runguard}
spec:
  selector: {app.kubernetes.io/name: runguard}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    - {name: gate, port: 4390, targetPort: gate}
    - {name: proxy, port: 4392, targetPort: proxy}
    - {name: metrics, port: 8888, targetPort: metrics}
