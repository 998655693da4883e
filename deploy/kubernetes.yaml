# Push the image to your registry and name it below, and make a PostgreSQL database. Then:
#   kubectl create secret generic plate-locator --from-literal=PLATE_LOCATOR_API_KEYS=... \
#     --from-literal=PLATE_LOCATOR_ADMIN_KEYS=... \
#     --from-literal=PLATE_LOCATOR_DATABASE_URL=postgresql://user:password@host/database
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: StatefulSet # a pod that is replaced gets its volume back
metadata:
  name: plate-locator
spec:
  selector:
    matchLabels: { app: plate-locator }
  serviceName: plate-locator
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: { name: unstored } # what pulled cameras see while the database is away
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
  template:
    metadata:
      labels: { app: plate-locator }
    spec:
      # Service links would set PLATE_LOCATOR_PORT to tcp://..., and start-up would stop on that.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 110
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: plate-locator }
      containers:
        - name: locator
          image: plate-locator:0.2.0
          ports:
            - { name: http, containerPort: 8000 }
          envFrom:
            - secretRef: { name: plate-locator }
          env:
            - { name: PLATE_LOCATOR_PROFILES, value: /profiles }
            # Required: without it, each pod would keep a record of its own, and lose it.
            - name: PLATE_LOCATOR_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: plate-locator, key: PLATE_LOCATOR_DATABASE_URL }
          volumeMounts:
            - { name: profiles, mountPath: /profiles, readOnly: true }
            - { name: unstored, mountPath: /data }
          resources: # the number of workers follows the CPU limit
            requests: { cpu: "2", memory: 512Mi }
            limits: { cpu: "2", memory: 3Gi } # room for one 200-megapixel photo
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            preStop: # keep answering until the Service has stopped sending
              exec: { command: [sleep, "5"] }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: profiles
          configMap: { name: plate-locator-profiles, optional: true }
---
apiVersion: v1
kind: Service
metadata:
  name: plate-locator
spec:
  selector: { app: plate-locator }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: plate-locator
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: plate-locator }
  minReplicas: 2
  maxReplicas: 64
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 50 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plate-locator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: plate-locator }
