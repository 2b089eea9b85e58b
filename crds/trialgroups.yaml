# Generated from operator/trialyard/api by `python -m trialyard.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trialgroups.trialyard.dev
spec:
  group: trialyard.dev
  names:
    kind: TrialGroup
    listKind: TrialGroupList
    plural: trialgroups
    singular: trialgroup
    shortNames:
    - tg
    categories:
    - trialyard
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Step
      type: number
      jsonPath: .status.step
    - name: Value
      type: number
      jsonPath: .status.value
    - name: Node
      type: string
      jsonPath: .status.nodes[0]
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Attempt
      type: integer
      jsonPath: .status.attempt
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: The pods of one trial, started all together or not at all. A TuningJob creates one for each
          trial; applied alone, it runs plain or distributed training.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
          spec:
            type: object
            properties:
              image:
                type: string
                maxLength: 2048
                pattern: ^[!-~]+$
                description: The container image, passed on unchanged. Required unless every bundle has its own.
              command:
                type: array
                items:
                  type: string
                maxItems: 4096
                description: The program, as on a container. `${params.NAME}` is replaced by the parameter's value.
              args:
                type: array
                items:
                  type: string
                maxItems: 4096
                description: Its arguments, as on a container. One that names an inactive parameter is left out.
              passParams:
                enum:
                - flags
                - hydra
                type: string
                description: Appends every active parameter to the arguments, as `--lr=0.1` or as Hydra's `lr=0.1`.
              files:
                type: object
                additionalProperties:
                  type: string
                  maxLength: 102400
                maxProperties: 32
                description: Text files in the container, by absolute path, with `${params.NAME}` replaced.
              env:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[ -<>-~]+$
                      description: The variable's name.
                    value:
                      type: string
                      description: Its value, in which `${params.NAME}` and `$(NAME)` are replaced.
                    valueFrom:
                      type: object
                      description: 'Where its value comes from, as on a container: secretKeyRef, configMapKeyRef
                        or fieldRef.'
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  x-kubernetes-validations:
                  - rule: '!has(self.value) || !has(self.valueFrom)'
                    message: cannot be set together with value
                    fieldPath: .valueFrom
                maxItems: 512
                description: Its environment, as on a container. A variable that names an inactive parameter is
                  left out.
              strategy:
                enum:
                - Pack
                - Spread
                - StrictPack
                - StrictSpread
                - PACK
                - SPREAD
                - STRICT_PACK
                - STRICT_SPREAD
                type: string
                default: Pack
                description: How this trial's pods lie among each other. Pack and Spread are preferences. StrictPack
                  puts all in one domain, and StrictSpread each in its own. Ray's spellings, such as STRICT_PACK,
                  mean the same.
              topologyKey:
                type: string
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                default: kubernetes.io/hostname
                description: The node label whose values are the domains of `strategy`.
              bundles:
                type: array
                items:
                  type: object
                  properties:
                    cpu:
                      minimum: 0
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      description: 'The CPUs that a pod requests: `2`, `0.5` or `500m`. No limit is set.'
                      x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      maxItems: 0
                      minProperties: 1
                      maxProperties: 0
                      not:
                        enum:
                        - true
                        - false
                    memory:
                      minimum: 0
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      description: 'A pod''s memory, as request and limit: `512Mi`, `4Gi`.'
                      x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      maxItems: 0
                      minProperties: 1
                      maxProperties: 0
                      not:
                        enum:
                        - true
                        - false
                    gpu:
                      minimum: 0
                      maximum: 1024
                      description: 'A pod''s GPUs: a whole number, or a fraction below 1 of one shared device.'
                      type: number
                    resources:
                      type: object
                      additionalProperties:
                        type: integer
                        maximum: 1000000000
                        minimum: 0
                      maxProperties: 16
                      description: 'A pod''s extended resources, in whole numbers: `{example.com/license: 2}`.'
                    name:
                      type: string
                      maxLength: 58
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: 'Names its pods: their hostnames are NAME-0, NAME-1 and so on. By default `bundle-`
                        and its position.'
                    count:
                      type: integer
                      maximum: 1024
                      minimum: 1
                      default: 1
                      description: How many such pods the trial has.
                    minCount:
                      type: integer
                      maximum: 1024
                      minimum: 1
                      description: 'Makes the bundle elastic: it starts with at least this many pods, and grows
                        to `count` in free room.'
                    gpuTotal:
                      type: integer
                      maximum: 8192
                      minimum: 1
                      description: GPUs in all, cut into the fewest equal pods of a size that the pool allows. The
                        other amounts are each pod's.
                    gpuMemory:
                      minimum: 0
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      description: 'The least memory that each of a pod''s GPUs has to itself: `10Gi`. Without `gpu`,
                        a pod gets the smallest slice or device with that much. A time slice has none.'
                      x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      maxItems: 0
                      minProperties: 1
                      maxProperties: 0
                      not:
                        enum:
                        - true
                        - false
                    devices:
                      type: array
                      items:
                        type: object
                        properties:
                          class:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of a DeviceClass, such as `gpu.nvidia.com`.
                          count:
                            type: integer
                            maximum: 32
                            minimum: 1
                            default: 1
                            description: How many of its devices a pod gets.
                        required:
                        - class
                      maxItems: 8
                      description: 'A pod''s devices through Dynamic Resource Allocation: `[{class: gpu.nvidia.com,
                        count: 1}]`.'
                    size:
                      type: string
                      minLength: 1
                      maxLength: 63
                      description: A named size, such as `gpu.small`. An amount set beside it replaces the size's.
                    service:
                      type: boolean
                      default: false
                      description: 'Whether its pods only serve the others: they have no rank, and are stopped when
                        the rest have ended.'
                    image:
                      type: string
                      maxLength: 2048
                      pattern: ^[!-~]+$
                      description: Replaces the trial's image.
                    command:
                      type: array
                      items:
                        type: string
                      maxItems: 4096
                      description: Replaces the trial's command.
                    args:
                      type: array
                      items:
                        type: string
                      maxItems: 4096
                      description: Replaces the trial's args.
                    env:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[ -<>-~]+$
                            description: The variable's name.
                          value:
                            type: string
                            description: Its value, in which `${params.NAME}` and `$(NAME)` are replaced.
                          valueFrom:
                            type: object
                            description: 'Where its value comes from, as on a container: secretKeyRef, configMapKeyRef
                              or fieldRef.'
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        x-kubernetes-validations:
                        - rule: '!has(self.value) || !has(self.valueFrom)'
                          message: cannot be set together with value
                          fieldPath: .valueFrom
                      maxItems: 512
                      description: Added to the trial's variables, replacing those of the same name.
                  x-kubernetes-validations:
                  - rule: '!has(self.gpu) || self.gpu < 1.0 || self.gpu > 1024.0 || self.gpu == double(int(self.gpu))'
                    message: 'must be a whole number, or a fraction below 1: a fraction cannot span two devices'
                    fieldPath: .gpu
                  - rule: 'size((has(self.resources) ? self.resources.filter(name, !name.contains(''/'')) : []))
                      == 0'
                    message: NAME needs a domain, such as example.com/NAME (cpu, memory and gpu are fields of their
                      own)
                    messageExpression: '[(has(self.resources) ? self.resources.filter(name, !name.contains(''/''))
                      : [])].map(found, ''%s needs a domain, such as example.com/%s (cpu, memory and gpu are fields
                      of their own)''.format([found[0], found[0]]))[0]'
                    fieldPath: .resources
                  - rule: 'size((has(self.resources) ? self.resources.filter(name, name.contains(''/'') && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                      || name.contains(''kubernetes.io/''))) : [])) == 0'
                    message: NAME is not the name of an extended resource, such as example.com/license
                    messageExpression: '[(has(self.resources) ? self.resources.filter(name, name.contains(''/'')
                      && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                      || name.contains(''kubernetes.io/''))) : [])].map(found, ''%s is not the name of an extended
                      resource, such as example.com/license''.format([found[0]]))[0]'
                    fieldPath: .resources
                  - rule: has(dyn(self).cpu) || has(dyn(self).memory) || has(self.gpuTotal) || has(self.size) ||
                      has(dyn(self).gpuMemory) || (has(self.devices) && size(self.devices) > 0) || (has(self.gpu)
                      && self.gpu > 0.0) || (has(self.resources) && self.resources.exists(name, self.resources[name]
                      > 0))
                    message: 'the bundle is empty: give it cpu, memory, gpu, gpuTotal, devices, resources or a size'
                  - rule: '!has(self.resources) || !(''nvidia.com/gpu'' in self.resources) || !(has(self.gpuTotal)
                      || (has(self.gpu) && self.gpu > 0.0))'
                    message: nvidia.com/gpu cannot be set together with gpu or gpuTotal; keep one
                    fieldPath: .resources
                  - rule: '!has(dyn(self).gpuMemory) || !((has(self.gpu) && self.gpu == 0.0) || (has(self.resources)
                      && ''nvidia.com/gpu'' in self.resources))'
                    message: 'asks for a GPU, so it cannot be set together with gpu: 0 or with nvidia.com/gpu in
                      resources'
                    fieldPath: .gpuMemory
                  - rule: '!has(self.minCount) || self.minCount <= self.count'
                    message: must not be above count
                    fieldPath: .minCount
                  - rule: '!has(self.gpuTotal) || (!has(self.gpu) && self.count == 1 && !has(self.minCount))'
                    message: decides the pods and their GPUs, so it cannot be set together with gpu, count or minCount
                    fieldPath: .gpuTotal
                minItems: 1
                maxItems: 32
                description: The trial's pods, which start all together or not at all. At most 1,024 pods in all.
              storage:
                type: object
                properties:
                  claimName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: A PersistentVolumeClaim in the same namespace. A ReadWriteOnce one confines all
                      trials to a node.
                  url:
                    type: string
                    maxLength: 512
                    x-kubernetes-validations:
                    - rule: self.matches(r'^(file:///|[a-z][a-z0-9]*://)[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*(/[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*)*/?$')
                      message: must look like s3://bucket/prefix, with no user, password, port, query or wildcard;
                        credentials and the endpoint go into the pod's variables
                    description: In place of claimName, a bucket such as `s3://bucket/prefix`. It needs the SDK,
                      and fsspec's back end in the image. The pods' own credentials are used.
                  mountPath:
                    type: string
                    maxLength: 1024
                    pattern: ^/+[^/:][^:]*$
                    default: /mnt/trialyard
                    description: Where the pods see the volume. With `url`, where they keep what is on its way to
                      or from it.
                  keep:
                    enum:
                    - best
                    - all
                    - none
                    type: string
                    default: best
                    description: 'Whose last checkpoint outlives the job: the best trial''s, every trial''s or nobody''s.'
                x-kubernetes-validations:
                - rule: has(self.claimName) != has(self.url)
                  message: takes one of claimName and url
                description: A shared volume for checkpoints and for each trial's own folder.
              code:
                type: object
                properties:
                  hash:
                    type: string
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    description: The SHA-256 of the names and contents of the folder's files.
                  commit:
                    type: string
                    maxLength: 80
                    description: The git commit that was checked out. It ends in `-dirty` if the folder differed
                      from it.
                  digest:
                    type: string
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    description: The SHA-256 of the archive, which each pod checks before it unpacks it.
                  secrets:
                    type: array
                    items:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    minItems: 1
                    maxItems: 4
                    description: The Secrets that hold a small archive, in order.
                  file:
                    type: string
                    maxLength: 128
                    pattern: ^[0-9a-z][-0-9a-z.]*$
                    description: A larger archive, in the folder `.code` of `storage`.
                required:
                - hash
                - digest
                x-kubernetes-validations:
                - rule: has(self.secrets) != has(self.file)
                  message: takes one of secrets and file
                description: The folder that is the program's working directory. `trialyard run --code` sets this.
              pool:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                default: default
                description: The pool of nodes to run in, from the operator's configuration.
              priority:
                type: integer
                maximum: 1000000000
                minimum: -1000000000
                default: 0
                description: Higher is served first, up to the pool's maxPriority.
              retries:
                type: integer
                maximum: 1000
                minimum: 0
                default: 0
                description: How often to start again after the program's own failure. An eviction or a lost node
                  is free.
              skipExitCode:
                type: integer
                maximum: 255
                minimum: 1
                description: A program that exits with this code ends its trial as Stopped, reason Skipped, with
                  no value.
              growMemory:
                type: object
                properties:
                  factor:
                    type: number
                    maximum: 1000
                    exclusiveMinimum: true
                    default: 2
                    description: What a bundle's memory is multiplied by each time.
                    minimum: 1
                  max:
                    minimum: 0
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    description: The most that a pod gets. A trial that runs out of this much fails, or spends a
                      retry.
                    x-kubernetes-preserve-unknown-fields: true
                    minItems: 1
                    maxItems: 0
                    minProperties: 1
                    maxProperties: 0
                    not:
                      enum:
                      - true
                      - false
                required:
                - max
                description: Starts a trial again with more memory after OOMKilled, which spends no retry.
              timeout:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                  message: must be a duration such as 90s, 10m, 1h30m or 7d
                description: Stops the trial after this much running time, such as `2h`. One that has reported no
                  value fails.
              reportTimeout:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                  message: must be a duration such as 90s, 10m, 1h30m or 7d
                description: Fails an attempt after this long without a report, which spends a retry.
              podTemplate:
                type: object
                properties:
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 256
                        description: Labels for the pods.
                    x-kubernetes-validations:
                    - rule: 'size((has(self.labels) ? self.labels.filter(key, key.startsWith(''trialyard.dev/''))
                        : [])) == 0'
                      message: 'NAME cannot be set: labels under trialyard.dev/ belong to Trialyard'
                      messageExpression: '[(has(self.labels) ? self.labels.filter(key, key.startsWith(''trialyard.dev/''))
                        : [])].map(found, ''%s cannot be set: labels under trialyard.dev/ belong to Trialyard''.format([found[0]]))[0]'
                      fieldPath: .labels
                    description: Labels and annotations for the pods.
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    type: object
                    properties:
                      nodeName:
                        type: string
                        description: 'Never allowed: it would bypass the scheduler. Use nodeSelector or affinity.'
                    x-kubernetes-validations:
                    - rule: '!has(self.nodeName)'
                      message: cannot be set, since it bypasses the scheduler; use nodeSelector or affinity
                      fieldPath: .nodeName
                    description: Any fields of a pod's spec. A container named `trial` is merged with the one that
                      runs the program.
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: 'size(dyn(self)) == (has(self.metadata) ? 1 : 0) + (has(self.spec) ? 1 : 0)'
                  message: holds only metadata and spec; volumes, tolerations and the like go under spec
                description: 'A pod template for all else: volumes, tolerations, sidecars, a service account.'
                x-kubernetes-preserve-unknown-fields: true
              params:
                type: object
                additionalProperties:
                  maxLength: 4096
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                maxProperties: 256
                description: 'The trial''s parameters: strings, numbers, booleans, lists, maps or null.'
              stop:
                type: boolean
                default: false
                description: Set it to end the trial as Stopped.
            required:
            - bundles
            x-kubernetes-validations:
            - rule: has(self.image) || self.bundles.all(b, has(b.image))
              message: is required, here or on every bundle
              fieldPath: .image
            - rule: self.bundles.map(b, b.count).sum() <= 1024
              message: a trial has at most 1024 pods
              fieldPath: .bundles
            - rule: self.bundles.exists(b, !b.service)
              message: at least one must not be a service, or the trial would never end
              fieldPath: .bundles
            - rule: size(self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c, has(c.name) && c.name ==
                b.name), b.name)) == 0
              message: the name NAME is used twice
              messageExpression: '[self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c, has(c.name) &&
                c.name == b.name), b.name)].map(found, ''the name %s is used twice''.format([found[0]]))[0]'
              fieldPath: .bundles
            - rule: size(self.bundles.map(b, has(b.name) && b.name.matches('^bundle-[1-9]?[0-9]$') && int(b.name.substring(7))
                < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name), b.name)) == 0
              message: 'the name NAME is taken: a bundle without a name is called after its position'
              messageExpression: '[self.bundles.map(b, has(b.name) && b.name.matches(''^bundle-[1-9]?[0-9]$'') &&
                int(b.name.substring(7)) < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name),
                b.name)].map(found, ''the name %s is taken: a bundle without a name is called after its position''.format([found[0]]))[0]'
              fieldPath: .bundles
            - rule: has(self.storage) || !has(self.code) || !has(self.code.file)
              message: is required with code.file, which lies on it
              fieldPath: .storage
            - rule: '!has(self.timeout) || self.timeout.matches(''[1-9]'')'
              message: must be longer than 0s
              fieldPath: .timeout
            - rule: '!has(self.reportTimeout) || self.reportTimeout.matches(''[1-9]'')'
              message: must be longer than 0s
              fieldPath: .reportTimeout
            - rule: dyn(self).?image in [dyn(oldSelf).?image]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .image
              reason: FieldValueForbidden
            - rule: dyn(self).?command in [dyn(oldSelf).?command]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .command
              reason: FieldValueForbidden
            - rule: dyn(self).?args in [dyn(oldSelf).?args]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .args
              reason: FieldValueForbidden
            - rule: dyn(self).?passParams in [dyn(oldSelf).?passParams]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .passParams
              reason: FieldValueForbidden
            - rule: dyn(self).?files in [dyn(oldSelf).?files]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .files
              reason: FieldValueForbidden
            - rule: dyn(self).?env in [dyn(oldSelf).?env]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .env
              reason: FieldValueForbidden
            - rule: dyn(self).?strategy in [dyn(oldSelf).?strategy]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .strategy
              reason: FieldValueForbidden
            - rule: dyn(self).?topologyKey in [dyn(oldSelf).?topologyKey]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .topologyKey
              reason: FieldValueForbidden
            - rule: dyn(self).?bundles in [dyn(oldSelf).?bundles]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .bundles
              reason: FieldValueForbidden
            - rule: dyn(self).?storage in [dyn(oldSelf).?storage]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .storage
              reason: FieldValueForbidden
            - rule: dyn(self).?code in [dyn(oldSelf).?code]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .code
              reason: FieldValueForbidden
            - rule: dyn(self).?pool in [dyn(oldSelf).?pool]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .pool
              reason: FieldValueForbidden
            - rule: dyn(self).?retries in [dyn(oldSelf).?retries]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .retries
              reason: FieldValueForbidden
            - rule: dyn(self).?skipExitCode in [dyn(oldSelf).?skipExitCode]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .skipExitCode
              reason: FieldValueForbidden
            - rule: dyn(self).?growMemory in [dyn(oldSelf).?growMemory]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .growMemory
              reason: FieldValueForbidden
            - rule: dyn(self).?podTemplate in [dyn(oldSelf).?podTemplate]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .podTemplate
              reason: FieldValueForbidden
            - rule: dyn(self).?params in [dyn(oldSelf).?params]
              message: cannot be changed (only stop, priority, timeout, reportTimeout can); delete it and apply
                it again
              fieldPath: .params
              reason: FieldValueForbidden
            description: What to run, and on what.
          status:
            type: object
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Paused
                - Succeeded
                - Stopped
                - Failed
                type: string
                description: Where the trial is in its life.
              reason:
                type: string
                description: Why it waits, why it is being stopped, or why it ended.
              message:
                type: string
                description: The reason in full.
              waiting:
                type: object
                properties:
                  reason:
                    enum:
                    - NeverFits
                    - ClusterBusy
                    - Fragmented
                    - Queued
                    - Quota
                    - Limit
                    - Rejected
                    - Unschedulable
                    - Starting
                    - Unavailable
                    type: string
                    description: Why trials wait.
                  message:
                    type: string
                    description: The numbers behind the reason, and what would change the answer.
                  nodes:
                    type: array
                    items:
                      type: object
                      properties:
                        count:
                          type: integer
                          description: How many nodes are alike in this way.
                        examples:
                          type: array
                          items:
                            type: string
                          description: The names of a few of them.
                        free:
                          type: string
                          description: What each has free of the resources that the trial needs.
                        lacks:
                          type: string
                          description: What keeps the trial off them.
                    description: The pool's nodes, alike ones folded together into a bounded number of rows.
                description: Why a TrialGroup applied alone waits, node by node. For a job's trial, see the job.
              attempt:
                type: integer
                description: How many times its pods were started.
              nodes:
                type: array
                items:
                  type: string
                description: The nodes of the latest attempt.
              step:
                description: The latest step reported.
                type: number
              totalSteps:
                description: The steps that it has trained in all attempts, those trained twice included.
                type: number
              value:
                type: number
                description: 'The objective: its last or its best value, as objective.summary says.'
              metrics:
                type: object
                additionalProperties:
                  type: number
                description: The last value of each other metric, up to 32.
              notFinite:
                type: array
                items:
                  type: string
                description: The metrics of `constraints` and `others` whose last value was NaN or infinite.
              params:
                type: object
                additionalProperties:
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                description: The parameters as they are now; PBT changes them.
              history:
                type: array
                items:
                  type: object
                  properties:
                    step:
                      description: The step of the report.
                      type: number
                    value:
                      type: number
                      description: The objective. Absent where it was NaN or infinite.
                    decision:
                      type: string
                      description: 'What the scheduler decided on this report: continue, stop, pause or exploit.'
                    metrics:
                      type: object
                      additionalProperties:
                        type: number
                      description: The metrics that `curves` names, at this step.
                description: Every point that a decision rested on; the rest thinned to a bound.
              curves:
                type: array
                items:
                  type: string
                description: 'The other metrics that history keeps, up to four: those that the objective names,
                  then the first to be reported.'
              thinned:
                type: boolean
                description: Whether points were left out of history.
              reports:
                type: integer
                description: How many reports were heard, thinned ones included.
              lastReportTime:
                type: string
                description: When the latest was heard.
              skippedReports:
                type: integer
                description: How many reports or log lines were skipped for being over 64 KiB.
              rungs:
                type: array
                items:
                  type: object
                  properties:
                    step:
                      description: The step at which the scheduler compares trials.
                      type: number
                    value:
                      type: number
                      description: The value that the trial entered with. Absent where it was NaN or infinite.
                    reportedAt:
                      description: The step of that value, where it is a later one.
                      type: number
                    broken:
                      type: boolean
                      description: Whether the trial broke a constraint then.
                    attempt:
                      type: integer
                      description: 'Under `auto`, which measures what a pause costs: the attempt that got there.'
                    seconds:
                      type: number
                      description: How long after that attempt was placed.
                    saveSeconds:
                      type: number
                      description: How much of that went to the checkpoint of this step.
                description: The values by which the scheduler compares this trial with others.
              lineage:
                type: array
                items:
                  type: object
                  properties:
                    step:
                      description: The step of the donor's checkpoint, from which this member went on.
                      type: number
                    donor:
                      type: string
                      description: The trial whose checkpoint was taken.
                    params:
                      type: object
                      additionalProperties:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      description: The parameters after exploring.
                    donorExploits:
                      type: integer
                      description: How many exploits the donor had been through when it saved that checkpoint.
                    leftAt:
                      description: The step that this member had reached.
                      type: number
                    leftValue:
                      type: number
                      description: The value that it was replaced for.
                    time:
                      type: string
                      description: When it happened.
                description: The times that PBT replaced this member, oldest first.
              exploits:
                type: integer
                description: How many times PBT replaced it. A very long lineage loses its oldest entries.
              peak:
                type: object
                properties:
                  step:
                    description: The step of the report.
                    type: number
                  value:
                    type: number
                    description: Its value.
                  metrics:
                    type: object
                    additionalProperties:
                      type: number
                    description: The other metrics of that step. One of `constraints` or `others` that the step
                      lacks has its latest earlier value, or else its first later one.
                  notFinite:
                    type: array
                    items:
                      type: string
                    description: Those of `constraints` and `others` that were NaN or infinite.
                  exploits:
                    type: integer
                    description: How many exploits the trial had been through by then.
                  params:
                    type: object
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: The parameters at the time, where PBT has changed them since the start.
                  checkpoint:
                    type: object
                    properties:
                      path:
                        type: string
                        description: The folder, as the trial's pods see it, or its URL.
                      step:
                        description: The steps done when it was saved.
                        type: number
                    description: The checkpoint saved with it.
                description: 'The best report, under objective.summary: best.'
              earlierPeak:
                type: object
                properties:
                  step:
                    description: The step of the report.
                    type: number
                  value:
                    type: number
                    description: Its value.
                  metrics:
                    type: object
                    additionalProperties:
                      type: number
                    description: The other metrics of that step. One of `constraints` or `others` that the step
                      lacks has its latest earlier value, or else its first later one.
                  notFinite:
                    type: array
                    items:
                      type: string
                    description: Those of `constraints` and `others` that were NaN or infinite.
                  exploits:
                    type: integer
                    description: How many exploits the trial had been through by then.
                  params:
                    type: object
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: The parameters at the time, where PBT has changed them since the start.
                  checkpoint:
                    type: object
                    properties:
                      path:
                        type: string
                        description: The folder, as the trial's pods see it, or its URL.
                      step:
                        description: The steps done when it was saved.
                        type: number
                    description: The checkpoint saved with it.
                description: The one before it, while a constraint's metric may yet be reported for the peak's step.
              last:
                type: object
                properties:
                  step:
                    description: The step of the report.
                    type: number
                  value:
                    type: number
                    description: Its value.
                  metrics:
                    type: object
                    additionalProperties:
                      type: number
                    description: The other metrics of that step. One of `constraints` or `others` that the step
                      lacks has its latest earlier value, or else its first later one.
                  notFinite:
                    type: array
                    items:
                      type: string
                    description: Those of `constraints` and `others` that were NaN or infinite.
                  exploits:
                    type: integer
                    description: How many exploits the trial had been through by then.
                  params:
                    type: object
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: The parameters at the time, where PBT has changed them since the start.
                  checkpoint:
                    type: object
                    properties:
                      path:
                        type: string
                        description: The folder, as the trial's pods see it, or its URL.
                      step:
                        description: The steps done when it was saved.
                        type: number
                    description: The checkpoint saved with it.
                description: 'The latest report of the objective, under objective.summary: last.'
              percent:
                type: boolean
                description: Whether the log gives the objective as a percentage.
              checkpoint:
                type: object
                properties:
                  path:
                    type: string
                    description: The folder, as the trial's pods see it, or its URL.
                  step:
                    description: The steps done when it was saved.
                    type: number
                description: The checkpoint that the trial would resume from. Once it has ended, storage.keep applies.
              restoredFrom:
                type: object
                properties:
                  path:
                    type: string
                    description: The folder, as the trial's pods see it, or its URL.
                  step:
                    description: The steps done when it was saved.
                    type: number
                description: The checkpoint that the running program started from.
              pods:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The pod's name.
                    bundle:
                      type: integer
                      description: The position of its bundle in spec.bundles.
                    index:
                      type: integer
                      description: Its position among that bundle's pods.
                    node:
                      type: string
                      description: The node planned for it.
                description: The pods that the trial holds now.
              podsCreated:
                type: integer
                description: How many pods this attempt has had.
              attempts:
                type: array
                items:
                  type: object
                  properties:
                    attempt:
                      type: integer
                      description: The attempt's number.
                    nodes:
                      type: array
                      items:
                        type: string
                      description: Where it ran; the first few nodes of a large group.
                    queuedAt:
                      type: string
                      description: Since when the trial had waited for room.
                    placedAt:
                      type: string
                      description: When room was booked for it.
                    startedAt:
                      type: string
                      description: When all of its pods had started.
                    endedAt:
                      type: string
                      description: When it gave up its pods.
                    reason:
                      type: string
                      description: Why it ended.
                    usage:
                      type: object
                      properties:
                        cpuSeconds:
                          type: number
                          description: The CPUs that pods requested, times how long they held them.
                        gpuSeconds:
                          type: number
                          description: The same for GPUs. A slice counts as its part of a device.
                      description: What its pods held.
                description: The latest attempts, up to 32.
              leaving:
                type: object
                properties:
                  phase:
                    enum:
                    - Pending
                    - Running
                    - Paused
                    - Succeeded
                    - Stopped
                    - Failed
                    type: string
                    description: The phase that the trial takes once its pods have let go.
                  reason:
                    type: string
                    description: The reason that it then shows.
                  message:
                    type: string
                    description: The message that it then shows.
                  since:
                    type: string
                    description: When this was decided.
                  told:
                    type: boolean
                    description: Whether the SDK was told, so that the pods need no signal.
                  restart:
                    type: boolean
                    description: Whether the trial goes on from another checkpoint, so that it need not save.
                  graceSeconds:
                    type: integer
                    description: The pods' time to leave, where it is not their own.
                description: Set while the attempt is being ended.
              successor:
                type: object
                properties:
                  trial:
                    type: string
                    description: The trial that went on in the pod.
                  pod:
                    type: string
                    description: The pod.
                description: Who got this trial's warm pod. It stands here so that a hand-over takes one write,
                  not two.
              failures:
                type: integer
                description: How many retries the program has spent.
              retry:
                type: integer
                description: The entry of its job's spec.retry, from 1, that last ran it again.
              memory:
                type: object
                additionalProperties:
                  type: string
                description: By bundle, the memory that growMemory or a retry has given its pods.
              failedStarts:
                type: integer
                description: How many starts in a row have failed.
              runningSeconds:
                type: number
                description: The running time of the attempts that have ended.
              usage:
                type: object
                properties:
                  cpuSeconds:
                    type: number
                    description: The CPUs that pods requested, times how long they held them.
                  gpuSeconds:
                    type: number
                    description: The same for GPUs. A slice counts as its part of a device.
                  failed:
                    type: object
                    properties:
                      cpuSeconds:
                        type: number
                        description: The CPUs that pods requested, times how long they held them.
                      gpuSeconds:
                        type: number
                        description: The same for GPUs. A slice counts as its part of a device.
                    description: The part spent in attempts that failed.
                  preempted:
                    type: object
                    properties:
                      cpuSeconds:
                        type: number
                        description: The CPUs that pods requested, times how long they held them.
                      gpuSeconds:
                        type: number
                        description: The same for GPUs. A slice counts as its part of a device.
                    description: The part spent in attempts that were preempted or evicted, whether or not they
                      had saved.
                  preemptions:
                    type: integer
                    description: How often the pool took back the room of a trial or of an elastic pod.
                  time:
                    type: string
                    description: When this was counted. While pods run, that is at most ten minutes ago.
                  cpu:
                    type: number
                    description: The CPUs that were held then.
                  gpu:
                    type: number
                    description: The GPUs that were held then.
                description: What its pods have held, in all attempts.
              sdk:
                type: boolean
                description: Whether the program reports through the SDK.
              cursor:
                type: object
                properties:
                  turn:
                    type: integer
                    description: Counts the times that the SDK was given this trial to train.
                  sequence:
                    type: integer
                    description: The number of the last SDK report heard in this turn.
                  logTime:
                    type: string
                    description: The timestamp of the last log line read.
                  logLines:
                    type: integer
                    description: How many lines with that timestamp were read.
                  numbered:
                    type: boolean
                    description: Whether the log's reports have carried steps.
                  logState:
                    type: string
                    description: What the log's reader needs to go on after the last report.
                  reported:
                    type: boolean
                    description: Whether this attempt, or with the SDK this turn, has reported the objective.
                  endMissing:
                    type: boolean
                    description: Whether the end of the attempt's log could not be read.
                description: How far the attempt's reports have been heard, so that none counts twice.
              exitCode:
                type: integer
                description: The exit code that last failed an attempt.
              logTail:
                type: string
                description: The last lines of the log, kept once the pod is gone.
              logPod:
                type: string
                description: The pod whose log has the last attempt's output, if the SDK keeps none. Those of the
                  ten best trials and of the ten latest failures stay.
              logPath:
                type: string
                description: The file on the shared volume in which the SDK keeps the trial's whole output.
              startTime:
                type: string
                description: When the trial first ran.
              completionTime:
                type: string
                description: When it ended.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: A batch Job's Complete, Failed, Suspended, SuccessCriteriaMet or FailureTarget;
                        else a warning.
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                      description: Whether the condition holds.
                    reason:
                      type: string
                      description: The cause, in one word.
                    message:
                      type: string
                      description: The cause, in full.
                    lastTransitionTime:
                      type: string
                      description: When the status last changed.
                description: Complete or Failed, once it has ended; a stopped trial is Complete. And ReportsMissing,
                  a warning.
            description: What has happened, written by the operator.
            x-kubernetes-map-type: atomic
