# A Kubernetes Indexed Job: three pods each run a third of the suite onto a shared volume.
# A pod that is evicted starts again where it stopped. Use an empty volume for each release.
# Afterwards: rewyn-policy check results --policy examples/suite/policy.yaml
apiVersion: batch/v1
kind: Job
metadata: {name: eval}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: eval
          image: registry.example.com/ai/evals:1.0.0  # rewyn-policy, with your suite in /app
          workingDir: /app
          command: [sh, -c]
          args:
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))  # Kubernetes counts from 0
              exec rewyn-policy eval examples/suite/suite.yaml --shard "$shard/3" \
                --resume -o "results/$shard.jsonl"
          volumeMounts: [{name: results, mountPath: /app/results}]
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: eval-results}  # ReadWriteMany
