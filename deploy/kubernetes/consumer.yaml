# To use it, edit `args` and add this file to kustomization.yaml. See docs/guides/consume.md.
#   kubectl create secret generic shardboard-consumer --from-literal api-key=... --from-file kafka.properties
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shardboard-consumer
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: shardboard-consumer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shardboard-consumer }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7402" }
    spec:
      # A Service's variables, such as SHARDBOARD_GRPC_PORT, would be read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: consumer
          image: shardboard
          args:
            - consume
            - global
            - --kafka=kafka:9092
            - --topic=scores
            - --dead-letter=scores-refused
            - --kafka-config=/etc/shardboard/kafka.properties
            - --address=shardboard:7400
            - --metrics=0.0.0.0:7402
          ports:
            - { name: metrics, containerPort: 7402 }
          env:
            - name: SHARDBOARD_API_KEY
              valueFrom: { secretKeyRef: { name: shardboard-consumer, key: api-key } }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /etc/shardboard, readOnly: true }
      volumes:
        - { name: secrets, secret: { secretName: shardboard-consumer } }
