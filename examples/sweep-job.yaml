# A sweep in four shards. The claim "sweep", which several nodes must be able to mount, holds kubedry and prod.snapshot.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
      - name: shard
        image: busybox:1.36
        workingDir: /sweep
        env:
        - {name: SHARDS, value: "4"} # the same as completions
        - {name: KUBEDRY_HOME, value: /tmp/kubedry}
        command:
        - sh
        - -c
        - |
          i=$JOB_COMPLETION_INDEX
          ./kubedry sweep node-down --against prod.snapshot --offline --shard $i/$SHARDS --report json >$i.part
          # Safe, unsafe and unknown are all results, and no reason to retry.
          case $? in 0|1|3) mv $i.part $i.json ;; *) exit 1 ;; esac
        resources:
          # The limits are what tell kubedry how many twins to run at once.
          limits: {cpu: "2", memory: 4Gi}
        volumeMounts:
        - {name: sweep, mountPath: /sweep}
      volumes:
      - name: sweep
        persistentVolumeClaim: {claimName: sweep}
