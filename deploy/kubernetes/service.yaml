# A Service balances connections, not calls: give a busy client several `connections`.
apiVersion: v1
kind: Service
metadata:
  name: shardboard
spec:
  selector: { app.kubernetes.io/name: shardboard }
  ports:
    - { name: grpc, port: 7400, targetPort: grpc, appProtocol: kubernetes.io/h2c }
    - { name: http, port: 7401, targetPort: http }
