# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: trialgroups.trialyard.dev
spec:
  group: trialyard.dev
  names:
    categories:
    - trialyard
    kind: TrialGroup
    listKind: TrialGroupList
    plural: trialgroups
    shortNames:
    - tg
    singular: trialgroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.step
      name: Step
      type: number
    - jsonPath: .status.value
      name: Value
      type: number
    - jsonPath: .status.nodes[0]
      name: Node
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.attempt
      name: Attempt
      priority: 1
      type: integer
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: The pods of one trial, started all together or not at all. A
          TuningJob creates one for each trial; applied alone, it runs plain or distributed
          training.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: What to run, and on what.
            properties:
              args:
                description: Its arguments, as on a container. One that names an inactive
                  parameter is left out.
                items:
                  type: string
                maxItems: 4096
                type: array
              bundles:
                description: The trial's pods, which start all together or not at
                  all. At most 1,024 pods in all.
                items:
                  properties:
                    args:
                      description: Replaces the trial's args.
                      items:
                        type: string
                      maxItems: 4096
                      type: array
                    command:
                      description: Replaces the trial's command.
                      items:
                        type: string
                      maxItems: 4096
                      type: array
                    count:
                      default: 1
                      description: How many such pods the trial has.
                      maximum: 1024
                      minimum: 1
                      type: integer
                    cpu:
                      description: 'The CPUs that a pod requests: `2`, `0.5` or `500m`.
                        No limit is set.'
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minItems: 1
                      minProperties: 1
                      minimum: 0
                      not:
                        enum:
                        - true
                        - false
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    devices:
                      description: 'A pod''s devices through Dynamic Resource Allocation:
                        `[{class: gpu.nvidia.com, count: 1}]`.'
                      items:
                        properties:
                          class:
                            description: The name of a DeviceClass, such as `gpu.nvidia.com`.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          count:
                            default: 1
                            description: How many of its devices a pod gets.
                            maximum: 32
                            minimum: 1
                            type: integer
                        required:
                        - class
                        type: object
                      maxItems: 8
                      type: array
                    env:
                      description: Added to the trial's variables, replacing those
                        of the same name.
                      items:
                        properties:
                          name:
                            description: The variable's name.
                            maxLength: 253
                            pattern: ^[ -<>-~]+$
                            type: string
                          value:
                            description: Its value, in which `${params.NAME}` and
                              `$(NAME)` are replaced.
                            type: string
                          valueFrom:
                            description: 'Where its value comes from, as on a container:
                              secretKeyRef, configMapKeyRef or fieldRef.'
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .valueFrom
                          message: cannot be set together with value
                          rule: '!has(self.value) || !has(self.valueFrom)'
                      maxItems: 512
                      type: array
                    gpu:
                      description: 'A pod''s GPUs: a whole number, or a fraction below
                        1 of one shared device.'
                      maximum: 1024
                      minimum: 0
                      type: number
                    gpuMemory:
                      description: 'The least memory that each of a pod''s GPUs has
                        to itself: `10Gi`. Without `gpu`, a pod gets the smallest
                        slice or device with that much. A time slice has none.'
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minItems: 1
                      minProperties: 1
                      minimum: 0
                      not:
                        enum:
                        - true
                        - false
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    gpuTotal:
                      description: GPUs in all, cut into the fewest equal pods of
                        a size that the pool allows. The other amounts are each pod's.
                      maximum: 8192
                      minimum: 1
                      type: integer
                    image:
                      description: Replaces the trial's image.
                      maxLength: 2048
                      pattern: ^[!-~]+$
                      type: string
                    memory:
                      description: 'A pod''s memory, as request and limit: `512Mi`,
                        `4Gi`.'
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minItems: 1
                      minProperties: 1
                      minimum: 0
                      not:
                        enum:
                        - true
                        - false
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    minCount:
                      description: 'Makes the bundle elastic: it starts with at least
                        this many pods, and grows to `count` in free room.'
                      maximum: 1024
                      minimum: 1
                      type: integer
                    name:
                      description: 'Names its pods: their hostnames are NAME-0, NAME-1
                        and so on. By default `bundle-` and its position.'
                      maxLength: 58
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    resources:
                      additionalProperties:
                        maximum: 1000000000
                        minimum: 0
                        type: integer
                      description: 'A pod''s extended resources, in whole numbers:
                        `{example.com/license: 2}`.'
                      maxProperties: 16
                      type: object
                    service:
                      default: false
                      description: 'Whether its pods only serve the others: they have
                        no rank, and are stopped when the rest have ended.'
                      type: boolean
                    size:
                      description: A named size, such as `gpu.small`. An amount set
                        beside it replaces the size's.
                      maxLength: 63
                      minLength: 1
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .gpu
                    message: 'must be a whole number, or a fraction below 1: a fraction
                      cannot span two devices'
                    rule: '!has(self.gpu) || self.gpu < 1.0 || self.gpu > 1024.0 ||
                      self.gpu == double(int(self.gpu))'
                  - fieldPath: .resources
                    message: NAME needs a domain, such as example.com/NAME (cpu, memory
                      and gpu are fields of their own)
                    messageExpression: '[(has(self.resources) ? self.resources.filter(name,
                      !name.contains(''/'')) : [])].map(found, ''%s needs a domain,
                      such as example.com/%s (cpu, memory and gpu are fields of their
                      own)''.format([found[0], found[0]]))[0]'
                    rule: 'size((has(self.resources) ? self.resources.filter(name,
                      !name.contains(''/'')) : [])) == 0'
                  - fieldPath: .resources
                    message: NAME is not the name of an extended resource, such as
                      example.com/license
                    messageExpression: '[(has(self.resources) ? self.resources.filter(name,
                      name.contains(''/'') && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                      || name.contains(''kubernetes.io/''))) : [])].map(found, ''%s
                      is not the name of an extended resource, such as example.com/license''.format([found[0]]))[0]'
                    rule: 'size((has(self.resources) ? self.resources.filter(name,
                      name.contains(''/'') && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                      || name.contains(''kubernetes.io/''))) : [])) == 0'
                  - message: 'the bundle is empty: give it cpu, memory, gpu, gpuTotal,
                      devices, resources or a size'
                    rule: has(dyn(self).cpu) || has(dyn(self).memory) || has(self.gpuTotal)
                      || has(self.size) || has(dyn(self).gpuMemory) || (has(self.devices)
                      && size(self.devices) > 0) || (has(self.gpu) && self.gpu > 0.0)
                      || (has(self.resources) && self.resources.exists(name, self.resources[name]
                      > 0))
                  - fieldPath: .resources
                    message: nvidia.com/gpu cannot be set together with gpu or gpuTotal;
                      keep one
                    rule: '!has(self.resources) || !(''nvidia.com/gpu'' in self.resources)
                      || !(has(self.gpuTotal) || (has(self.gpu) && self.gpu > 0.0))'
                  - fieldPath: .gpuMemory
                    message: 'asks for a GPU, so it cannot be set together with gpu:
                      0 or with nvidia.com/gpu in resources'
                    rule: '!has(dyn(self).gpuMemory) || !((has(self.gpu) && self.gpu
                      == 0.0) || (has(self.resources) && ''nvidia.com/gpu'' in self.resources))'
                  - fieldPath: .minCount
                    message: must not be above count
                    rule: '!has(self.minCount) || self.minCount <= self.count'
                  - fieldPath: .gpuTotal
                    message: decides the pods and their GPUs, so it cannot be set
                      together with gpu, count or minCount
                    rule: '!has(self.gpuTotal) || (!has(self.gpu) && self.count ==
                      1 && !has(self.minCount))'
                maxItems: 32
                minItems: 1
                type: array
              code:
                description: The folder that is the program's working directory. `trialyard
                  run --code` sets this.
                properties:
                  commit:
                    description: The git commit that was checked out. It ends in `-dirty`
                      if the folder differed from it.
                    maxLength: 80
                    type: string
                  digest:
                    description: The SHA-256 of the archive, which each pod checks
                      before it unpacks it.
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    type: string
                  file:
                    description: A larger archive, in the folder `.code` of `storage`.
                    maxLength: 128
                    pattern: ^[0-9a-z][-0-9a-z.]*$
                    type: string
                  hash:
                    description: The SHA-256 of the names and contents of the folder's
                      files.
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    type: string
                  secrets:
                    description: The Secrets that hold a small archive, in order.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    maxItems: 4
                    minItems: 1
                    type: array
                required:
                - hash
                - digest
                type: object
                x-kubernetes-validations:
                - message: takes one of secrets and file
                  rule: has(self.secrets) != has(self.file)
              command:
                description: The program, as on a container. `${params.NAME}` is replaced
                  by the parameter's value.
                items:
                  type: string
                maxItems: 4096
                type: array
              env:
                description: Its environment, as on a container. A variable that names
                  an inactive parameter is left out.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      pattern: ^[ -<>-~]+$
                      type: string
                    value:
                      description: Its value, in which `${params.NAME}` and `$(NAME)`
                        are replaced.
                      type: string
                    valueFrom:
                      description: 'Where its value comes from, as on a container:
                        secretKeyRef, configMapKeyRef or fieldRef.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .valueFrom
                    message: cannot be set together with value
                    rule: '!has(self.value) || !has(self.valueFrom)'
                maxItems: 512
                type: array
              files:
                additionalProperties:
                  maxLength: 102400
                  type: string
                description: Text files in the container, by absolute path, with `${params.NAME}`
                  replaced.
                maxProperties: 32
                type: object
              growMemory:
                description: Starts a trial again with more memory after OOMKilled,
                  which spends no retry.
                properties:
                  factor:
                    default: 2
                    description: What a bundle's memory is multiplied by each time.
                    exclusiveMinimum: true
                    maximum: 1000
                    minimum: 1
                    type: number
                  max:
                    description: The most that a pod gets. A trial that runs out of
                      this much fails, or spends a retry.
                    maxItems: 0
                    maxLength: 32
                    maxProperties: 0
                    minItems: 1
                    minProperties: 1
                    minimum: 0
                    not:
                      enum:
                      - true
                      - false
                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - max
                type: object
              image:
                description: The container image, passed on unchanged. Required unless
                  every bundle has its own.
                maxLength: 2048
                pattern: ^[!-~]+$
                type: string
              params:
                additionalProperties:
                  maxLength: 4096
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                description: 'The trial''s parameters: strings, numbers, booleans,
                  lists, maps or null.'
                maxProperties: 256
                type: object
              passParams:
                description: Appends every active parameter to the arguments, as `--lr=0.1`
                  or as Hydra's `lr=0.1`.
                enum:
                - flags
                - hydra
                type: string
              podTemplate:
                description: 'A pod template for all else: volumes, tolerations, sidecars,
                  a service account.'
                properties:
                  metadata:
                    description: Labels and annotations for the pods.
                    properties:
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels for the pods.
                        maxProperties: 256
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - fieldPath: .labels
                      message: 'NAME cannot be set: labels under trialyard.dev/ belong
                        to Trialyard'
                      messageExpression: '[(has(self.labels) ? self.labels.filter(key,
                        key.startsWith(''trialyard.dev/'')) : [])].map(found, ''%s
                        cannot be set: labels under trialyard.dev/ belong to Trialyard''.format([found[0]]))[0]'
                      rule: 'size((has(self.labels) ? self.labels.filter(key, key.startsWith(''trialyard.dev/''))
                        : [])) == 0'
                  spec:
                    description: Any fields of a pod's spec. A container named `trial`
                      is merged with the one that runs the program.
                    properties:
                      nodeName:
                        description: 'Never allowed: it would bypass the scheduler.
                          Use nodeSelector or affinity.'
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - fieldPath: .nodeName
                      message: cannot be set, since it bypasses the scheduler; use
                        nodeSelector or affinity
                      rule: '!has(self.nodeName)'
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: holds only metadata and spec; volumes, tolerations and
                    the like go under spec
                  rule: 'size(dyn(self)) == (has(self.metadata) ? 1 : 0) + (has(self.spec)
                    ? 1 : 0)'
              pool:
                default: default
                description: The pool of nodes to run in, from the operator's configuration.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              priority:
                default: 0
                description: Higher is served first, up to the pool's maxPriority.
                maximum: 1000000000
                minimum: -1000000000
                type: integer
              reportTimeout:
                description: Fails an attempt after this long without a report, which
                  spends a retry.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
              retries:
                default: 0
                description: How often to start again after the program's own failure.
                  An eviction or a lost node is free.
                maximum: 1000
                minimum: 0
                type: integer
              skipExitCode:
                description: A program that exits with this code ends its trial as
                  Stopped, reason Skipped, with no value.
                maximum: 255
                minimum: 1
                type: integer
              stop:
                default: false
                description: Set it to end the trial as Stopped.
                type: boolean
              storage:
                description: A shared volume for checkpoints and for each trial's
                  own folder.
                properties:
                  claimName:
                    description: A PersistentVolumeClaim in the same namespace. A
                      ReadWriteOnce one confines all trials to a node.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  keep:
                    default: best
                    description: 'Whose last checkpoint outlives the job: the best
                      trial''s, every trial''s or nobody''s.'
                    enum:
                    - best
                    - all
                    - none
                    type: string
                  mountPath:
                    default: /mnt/trialyard
                    description: Where the pods see the volume. With `url`, where
                      they keep what is on its way to or from it.
                    maxLength: 1024
                    pattern: ^/+[^/:][^:]*$
                    type: string
                  url:
                    description: In place of claimName, a bucket such as `s3://bucket/prefix`.
                      It needs the SDK, and fsspec's back end in the image. The pods'
                      own credentials are used.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must look like s3://bucket/prefix, with no user, password,
                        port, query or wildcard; credentials and the endpoint go into
                        the pod's variables
                      rule: self.matches(r'^(file:///|[a-z][a-z0-9]*://)[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*(/[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*)*/?$')
                type: object
                x-kubernetes-validations:
                - message: takes one of claimName and url
                  rule: has(self.claimName) != has(self.url)
              strategy:
                default: Pack
                description: How this trial's pods lie among each other. Pack and
                  Spread are preferences. StrictPack puts all in one domain, and StrictSpread
                  each in its own. Ray's spellings, such as STRICT_PACK, mean the
                  same.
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
              timeout:
                description: Stops the trial after this much running time, such as
                  `2h`. One that has reported no value fails.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
              topologyKey:
                default: kubernetes.io/hostname
                description: The node label whose values are the domains of `strategy`.
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
            required:
            - bundles
            type: object
            x-kubernetes-validations:
            - fieldPath: .image
              message: is required, here or on every bundle
              rule: has(self.image) || self.bundles.all(b, has(b.image))
            - fieldPath: .bundles
              message: a trial has at most 1024 pods
              rule: self.bundles.map(b, b.count).sum() <= 1024
            - fieldPath: .bundles
              message: at least one must not be a service, or the trial would never
                end
              rule: self.bundles.exists(b, !b.service)
            - fieldPath: .bundles
              message: the name NAME is used twice
              messageExpression: '[self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c,
                has(c.name) && c.name == b.name), b.name)].map(found, ''the name %s
                is used twice''.format([found[0]]))[0]'
              rule: size(self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c,
                has(c.name) && c.name == b.name), b.name)) == 0
            - fieldPath: .bundles
              message: 'the name NAME is taken: a bundle without a name is called
                after its position'
              messageExpression: '[self.bundles.map(b, has(b.name) && b.name.matches(''^bundle-[1-9]?[0-9]$'')
                && int(b.name.substring(7)) < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name),
                b.name)].map(found, ''the name %s is taken: a bundle without a name
                is called after its position''.format([found[0]]))[0]'
              rule: size(self.bundles.map(b, has(b.name) && b.name.matches('^bundle-[1-9]?[0-9]$')
                && int(b.name.substring(7)) < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name),
                b.name)) == 0
            - fieldPath: .storage
              message: is required with code.file, which lies on it
              rule: has(self.storage) || !has(self.code) || !has(self.code.file)
            - fieldPath: .timeout
              message: must be longer than 0s
              rule: '!has(self.timeout) || self.timeout.matches(''[1-9]'')'
            - fieldPath: .reportTimeout
              message: must be longer than 0s
              rule: '!has(self.reportTimeout) || self.reportTimeout.matches(''[1-9]'')'
            - fieldPath: .image
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?image in [dyn(oldSelf).?image]
            - fieldPath: .command
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?command in [dyn(oldSelf).?command]
            - fieldPath: .args
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?args in [dyn(oldSelf).?args]
            - fieldPath: .passParams
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?passParams in [dyn(oldSelf).?passParams]
            - fieldPath: .files
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?files in [dyn(oldSelf).?files]
            - fieldPath: .env
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?env in [dyn(oldSelf).?env]
            - fieldPath: .strategy
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?strategy in [dyn(oldSelf).?strategy]
            - fieldPath: .topologyKey
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?topologyKey in [dyn(oldSelf).?topologyKey]
            - fieldPath: .bundles
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?bundles in [dyn(oldSelf).?bundles]
            - fieldPath: .storage
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?storage in [dyn(oldSelf).?storage]
            - fieldPath: .code
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?code in [dyn(oldSelf).?code]
            - fieldPath: .pool
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?pool in [dyn(oldSelf).?pool]
            - fieldPath: .retries
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?retries in [dyn(oldSelf).?retries]
            - fieldPath: .skipExitCode
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?skipExitCode in [dyn(oldSelf).?skipExitCode]
            - fieldPath: .growMemory
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?growMemory in [dyn(oldSelf).?growMemory]
            - fieldPath: .podTemplate
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?podTemplate in [dyn(oldSelf).?podTemplate]
            - fieldPath: .params
              message: cannot be changed (only stop, priority, timeout, reportTimeout
                can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?params in [dyn(oldSelf).?params]
          status:
            description: What has happened, written by the operator.
            properties:
              attempt:
                description: How many times its pods were started.
                type: integer
              attempts:
                description: The latest attempts, up to 32.
                items:
                  properties:
                    attempt:
                      description: The attempt's number.
                      type: integer
                    endedAt:
                      description: When it gave up its pods.
                      type: string
                    nodes:
                      description: Where it ran; the first few nodes of a large group.
                      items:
                        type: string
                      type: array
                    placedAt:
                      description: When room was booked for it.
                      type: string
                    queuedAt:
                      description: Since when the trial had waited for room.
                      type: string
                    reason:
                      description: Why it ended.
                      type: string
                    startedAt:
                      description: When all of its pods had started.
                      type: string
                    usage:
                      description: What its pods held.
                      properties:
                        cpuSeconds:
                          description: The CPUs that pods requested, times how long
                            they held them.
                          type: number
                        gpuSeconds:
                          description: The same for GPUs. A slice counts as its part
                            of a device.
                          type: number
                      type: object
                  type: object
                type: array
              checkpoint:
                description: The checkpoint that the trial would resume from. Once
                  it has ended, storage.keep applies.
                properties:
                  path:
                    description: The folder, as the trial's pods see it, or its URL.
                    type: string
                  step:
                    description: The steps done when it was saved.
                    type: number
                type: object
              completionTime:
                description: When it ended.
                type: string
              conditions:
                description: Complete or Failed, once it has ended; a stopped trial
                  is Complete. And ReportsMissing, a warning.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The cause, in full.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      type: string
                    type:
                      description: A batch Job's Complete, Failed, Suspended, SuccessCriteriaMet
                        or FailureTarget; else a warning.
                      type: string
                  type: object
                type: array
              cursor:
                description: How far the attempt's reports have been heard, so that
                  none counts twice.
                properties:
                  endMissing:
                    description: Whether the end of the attempt's log could not be
                      read.
                    type: boolean
                  logLines:
                    description: How many lines with that timestamp were read.
                    type: integer
                  logState:
                    description: What the log's reader needs to go on after the last
                      report.
                    type: string
                  logTime:
                    description: The timestamp of the last log line read.
                    type: string
                  numbered:
                    description: Whether the log's reports have carried steps.
                    type: boolean
                  reported:
                    description: Whether this attempt, or with the SDK this turn,
                      has reported the objective.
                    type: boolean
                  sequence:
                    description: The number of the last SDK report heard in this turn.
                    type: integer
                  turn:
                    description: Counts the times that the SDK was given this trial
                      to train.
                    type: integer
                type: object
              curves:
                description: 'The other metrics that history keeps, up to four: those
                  that the objective names, then the first to be reported.'
                items:
                  type: string
                type: array
              earlierPeak:
                description: The one before it, while a constraint's metric may yet
                  be reported for the peak's step.
                properties:
                  checkpoint:
                    description: The checkpoint saved with it.
                    properties:
                      path:
                        description: The folder, as the trial's pods see it, or its
                          URL.
                        type: string
                      step:
                        description: The steps done when it was saved.
                        type: number
                    type: object
                  exploits:
                    description: How many exploits the trial had been through by then.
                    type: integer
                  metrics:
                    additionalProperties:
                      type: number
                    description: The other metrics of that step. One of `constraints`
                      or `others` that the step lacks has its latest earlier value,
                      or else its first later one.
                    type: object
                  notFinite:
                    description: Those of `constraints` and `others` that were NaN
                      or infinite.
                    items:
                      type: string
                    type: array
                  params:
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: The parameters at the time, where PBT has changed
                      them since the start.
                    type: object
                  step:
                    description: The step of the report.
                    type: number
                  value:
                    description: Its value.
                    type: number
                type: object
              exitCode:
                description: The exit code that last failed an attempt.
                type: integer
              exploits:
                description: How many times PBT replaced it. A very long lineage loses
                  its oldest entries.
                type: integer
              failedStarts:
                description: How many starts in a row have failed.
                type: integer
              failures:
                description: How many retries the program has spent.
                type: integer
              history:
                description: Every point that a decision rested on; the rest thinned
                  to a bound.
                items:
                  properties:
                    decision:
                      description: 'What the scheduler decided on this report: continue,
                        stop, pause or exploit.'
                      type: string
                    metrics:
                      additionalProperties:
                        type: number
                      description: The metrics that `curves` names, at this step.
                      type: object
                    step:
                      description: The step of the report.
                      type: number
                    value:
                      description: The objective. Absent where it was NaN or infinite.
                      type: number
                  type: object
                type: array
              last:
                description: 'The latest report of the objective, under objective.summary:
                  last.'
                properties:
                  checkpoint:
                    description: The checkpoint saved with it.
                    properties:
                      path:
                        description: The folder, as the trial's pods see it, or its
                          URL.
                        type: string
                      step:
                        description: The steps done when it was saved.
                        type: number
                    type: object
                  exploits:
                    description: How many exploits the trial had been through by then.
                    type: integer
                  metrics:
                    additionalProperties:
                      type: number
                    description: The other metrics of that step. One of `constraints`
                      or `others` that the step lacks has its latest earlier value,
                      or else its first later one.
                    type: object
                  notFinite:
                    description: Those of `constraints` and `others` that were NaN
                      or infinite.
                    items:
                      type: string
                    type: array
                  params:
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: The parameters at the time, where PBT has changed
                      them since the start.
                    type: object
                  step:
                    description: The step of the report.
                    type: number
                  value:
                    description: Its value.
                    type: number
                type: object
              lastReportTime:
                description: When the latest was heard.
                type: string
              leaving:
                description: Set while the attempt is being ended.
                properties:
                  graceSeconds:
                    description: The pods' time to leave, where it is not their own.
                    type: integer
                  message:
                    description: The message that it then shows.
                    type: string
                  phase:
                    description: The phase that the trial takes once its pods have
                      let go.
                    enum:
                    - Pending
                    - Running
                    - Paused
                    - Succeeded
                    - Stopped
                    - Failed
                    type: string
                  reason:
                    description: The reason that it then shows.
                    type: string
                  restart:
                    description: Whether the trial goes on from another checkpoint,
                      so that it need not save.
                    type: boolean
                  since:
                    description: When this was decided.
                    type: string
                  told:
                    description: Whether the SDK was told, so that the pods need no
                      signal.
                    type: boolean
                type: object
              lineage:
                description: The times that PBT replaced this member, oldest first.
                items:
                  properties:
                    donor:
                      description: The trial whose checkpoint was taken.
                      type: string
                    donorExploits:
                      description: How many exploits the donor had been through when
                        it saved that checkpoint.
                      type: integer
                    leftAt:
                      description: The step that this member had reached.
                      type: number
                    leftValue:
                      description: The value that it was replaced for.
                      type: number
                    params:
                      additionalProperties:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      description: The parameters after exploring.
                      type: object
                    step:
                      description: The step of the donor's checkpoint, from which
                        this member went on.
                      type: number
                    time:
                      description: When it happened.
                      type: string
                  type: object
                type: array
              logPath:
                description: The file on the shared volume in which the SDK keeps
                  the trial's whole output.
                type: string
              logPod:
                description: The pod whose log has the last attempt's output, if the
                  SDK keeps none. Those of the ten best trials and of the ten latest
                  failures stay.
                type: string
              logTail:
                description: The last lines of the log, kept once the pod is gone.
                type: string
              memory:
                additionalProperties:
                  type: string
                description: By bundle, the memory that growMemory or a retry has
                  given its pods.
                type: object
              message:
                description: The reason in full.
                type: string
              metrics:
                additionalProperties:
                  type: number
                description: The last value of each other metric, up to 32.
                type: object
              nodes:
                description: The nodes of the latest attempt.
                items:
                  type: string
                type: array
              notFinite:
                description: The metrics of `constraints` and `others` whose last
                  value was NaN or infinite.
                items:
                  type: string
                type: array
              params:
                additionalProperties:
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                description: The parameters as they are now; PBT changes them.
                type: object
              peak:
                description: 'The best report, under objective.summary: best.'
                properties:
                  checkpoint:
                    description: The checkpoint saved with it.
                    properties:
                      path:
                        description: The folder, as the trial's pods see it, or its
                          URL.
                        type: string
                      step:
                        description: The steps done when it was saved.
                        type: number
                    type: object
                  exploits:
                    description: How many exploits the trial had been through by then.
                    type: integer
                  metrics:
                    additionalProperties:
                      type: number
                    description: The other metrics of that step. One of `constraints`
                      or `others` that the step lacks has its latest earlier value,
                      or else its first later one.
                    type: object
                  notFinite:
                    description: Those of `constraints` and `others` that were NaN
                      or infinite.
                    items:
                      type: string
                    type: array
                  params:
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: The parameters at the time, where PBT has changed
                      them since the start.
                    type: object
                  step:
                    description: The step of the report.
                    type: number
                  value:
                    description: Its value.
                    type: number
                type: object
              percent:
                description: Whether the log gives the objective as a percentage.
                type: boolean
              phase:
                description: Where the trial is in its life.
                enum:
                - Pending
                - Running
                - Paused
                - Succeeded
                - Stopped
                - Failed
                type: string
              pods:
                description: The pods that the trial holds now.
                items:
                  properties:
                    bundle:
                      description: The position of its bundle in spec.bundles.
                      type: integer
                    index:
                      description: Its position among that bundle's pods.
                      type: integer
                    name:
                      description: The pod's name.
                      type: string
                    node:
                      description: The node planned for it.
                      type: string
                  type: object
                type: array
              podsCreated:
                description: How many pods this attempt has had.
                type: integer
              reason:
                description: Why it waits, why it is being stopped, or why it ended.
                type: string
              reports:
                description: How many reports were heard, thinned ones included.
                type: integer
              restoredFrom:
                description: The checkpoint that the running program started from.
                properties:
                  path:
                    description: The folder, as the trial's pods see it, or its URL.
                    type: string
                  step:
                    description: The steps done when it was saved.
                    type: number
                type: object
              retry:
                description: The entry of its job's spec.retry, from 1, that last
                  ran it again.
                type: integer
              rungs:
                description: The values by which the scheduler compares this trial
                  with others.
                items:
                  properties:
                    attempt:
                      description: 'Under `auto`, which measures what a pause costs:
                        the attempt that got there.'
                      type: integer
                    broken:
                      description: Whether the trial broke a constraint then.
                      type: boolean
                    reportedAt:
                      description: The step of that value, where it is a later one.
                      type: number
                    saveSeconds:
                      description: How much of that went to the checkpoint of this
                        step.
                      type: number
                    seconds:
                      description: How long after that attempt was placed.
                      type: number
                    step:
                      description: The step at which the scheduler compares trials.
                      type: number
                    value:
                      description: The value that the trial entered with. Absent where
                        it was NaN or infinite.
                      type: number
                  type: object
                type: array
              runningSeconds:
                description: The running time of the attempts that have ended.
                type: number
              sdk:
                description: Whether the program reports through the SDK.
                type: boolean
              skippedReports:
                description: How many reports or log lines were skipped for being
                  over 64 KiB.
                type: integer
              startTime:
                description: When the trial first ran.
                type: string
              step:
                description: The latest step reported.
                type: number
              successor:
                description: Who got this trial's warm pod. It stands here so that
                  a hand-over takes one write, not two.
                properties:
                  pod:
                    description: The pod.
                    type: string
                  trial:
                    description: The trial that went on in the pod.
                    type: string
                type: object
              thinned:
                description: Whether points were left out of history.
                type: boolean
              totalSteps:
                description: The steps that it has trained in all attempts, those
                  trained twice included.
                type: number
              usage:
                description: What its pods have held, in all attempts.
                properties:
                  cpu:
                    description: The CPUs that were held then.
                    type: number
                  cpuSeconds:
                    description: The CPUs that pods requested, times how long they
                      held them.
                    type: number
                  failed:
                    description: The part spent in attempts that failed.
                    properties:
                      cpuSeconds:
                        description: The CPUs that pods requested, times how long
                          they held them.
                        type: number
                      gpuSeconds:
                        description: The same for GPUs. A slice counts as its part
                          of a device.
                        type: number
                    type: object
                  gpu:
                    description: The GPUs that were held then.
                    type: number
                  gpuSeconds:
                    description: The same for GPUs. A slice counts as its part of
                      a device.
                    type: number
                  preempted:
                    description: The part spent in attempts that were preempted or
                      evicted, whether or not they had saved.
                    properties:
                      cpuSeconds:
                        description: The CPUs that pods requested, times how long
                          they held them.
                        type: number
                      gpuSeconds:
                        description: The same for GPUs. A slice counts as its part
                          of a device.
                        type: number
                    type: object
                  preemptions:
                    description: How often the pool took back the room of a trial
                      or of an elastic pod.
                    type: integer
                  time:
                    description: When this was counted. While pods run, that is at
                      most ten minutes ago.
                    type: string
                type: object
              value:
                description: 'The objective: its last or its best value, as objective.summary
                  says.'
                type: number
              waiting:
                description: Why a TrialGroup applied alone waits, node by node. For
                  a job's trial, see the job.
                properties:
                  message:
                    description: The numbers behind the reason, and what would change
                      the answer.
                    type: string
                  nodes:
                    description: The pool's nodes, alike ones folded together into
                      a bounded number of rows.
                    items:
                      properties:
                        count:
                          description: How many nodes are alike in this way.
                          type: integer
                        examples:
                          description: The names of a few of them.
                          items:
                            type: string
                          type: array
                        free:
                          description: What each has free of the resources that the
                            trial needs.
                          type: string
                        lacks:
                          description: What keeps the trial off them.
                          type: string
                      type: object
                    type: array
                  reason:
                    description: Why trials wait.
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
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: tuningjobs.trialyard.dev
spec:
  group: trialyard.dev
  names:
    categories:
    - trialyard
    kind: TuningJob
    listKind: TuningJobList
    plural: tuningjobs
    shortNames:
    - tj
    singular: tuningjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.trials.running
      name: Running
      type: integer
    - jsonPath: .status.trials.pending
      name: Pending
      type: integer
    - jsonPath: .status.done
      name: Done
      type: integer
    - jsonPath: .status.best.value
      name: Best
      type: number
    - jsonPath: .status.waiting.reason
      name: Waiting
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.best.trial
      name: Best Trial
      priority: 1
      type: string
    - jsonPath: .status.waiting.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: 'A hyperparameter search: it draws parameters, runs a trial for
          each draw, stops the weak ones and names the best.'
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: What to search for, and how.
            properties:
              confirm:
                description: Runs the best points again at the end, under new seeds,
                  and the best mean wins. These trials come on top of maxTrials and
                  maxTotalSteps.
                properties:
                  seeds:
                    default: 5
                    description: How many times each does. The seeds are new, and
                      the same for every point.
                    maximum: 50
                    minimum: 1
                    type: integer
                  top:
                    default: 3
                    description: How many of the best points run again.
                    maximum: 20
                    minimum: 1
                    type: integer
                type: object
              maxFailedTrials:
                description: More failed trials than this fail the job. Without it,
                  the job fails if its first five trials to end all failed.
                maximum: 20000
                minimum: 0
                type: integer
              maxSteps:
                description: The steps of a full trial. One that reports a later step
                  is stopped.
                maximum: 1000000000
                minimum: 1
                type: integer
              maxTotalSteps:
                description: A budget of steps for all of the search's trials together.
                  Part of it is kept to carry the leader to maxSteps. Raising it reopens
                  a finished job.
                maximum: 1000000000
                minimum: 1
                type: integer
              maxTrials:
                description: How many trials to run; under PBT, the population. Required
                  except with grid search, maxTotalSteps, or auto and a timeout. Raising
                  it reopens a finished job.
                maximum: 20000
                minimum: 1
                type: integer
              objective:
                description: What to optimise, and how to find it in a trial's log.
                properties:
                  constraints:
                    description: Bounds on other metrics. A trial that breaks one
                      is never the best, and one that never reports the metric fails.
                    items:
                      properties:
                        max:
                          description: The highest value allowed.
                          type: number
                        metric:
                          description: The name under which the program reports it.
                          maxLength: 253
                          minLength: 1
                          type: string
                        min:
                          description: The lowest value allowed.
                          type: number
                      required:
                      - metric
                      type: object
                      x-kubernetes-validations:
                      - message: 'a constraint needs a bound: min, max or both'
                        rule: has(self.min) || has(self.max)
                      - fieldPath: .min
                        message: must not be above max
                        rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                    maxItems: 8
                    type: array
                  goal:
                    description: The job succeeds as soon as a trial reaches this
                      value.
                    type: number
                  metric:
                    description: The name under which the program reports the value
                      to optimise.
                    maxLength: 253
                    minLength: 1
                    type: string
                  mode:
                    description: Whether higher or lower is better.
                    enum:
                    - max
                    - min
                    type: string
                  others:
                    description: Further objectives. status.front lists the trials
                      that nothing beats on all of them.
                    items:
                      properties:
                        metric:
                          description: The name under which the program reports it.
                          maxLength: 253
                          minLength: 1
                          type: string
                        mode:
                          description: Whether higher or lower is better.
                          enum:
                          - max
                          - min
                          type: string
                      required:
                      - metric
                      - mode
                      type: object
                    maxItems: 3
                    type: array
                  pattern:
                    description: Reads reports from the log with this RE2 expression
                      instead. It has a group `(?P<value>...)`, and may have `(?P<step>...)`.
                    maxLength: 1024
                    type: string
                  source:
                    description: Reads reports from a file or a folder as it grows,
                      and not from the log. A sidecar does that.
                    properties:
                      file:
                        description: A file of JSON lines or of text, or one whose
                          name ends in `.csv` or `.tsv`. A relative path is under
                          TRIALYARD_OUTPUT_DIR, and `*` stands for any name.
                        maxLength: 1024
                        minLength: 1
                        pattern: ^\.?([^:$.]\.?)*$
                        type: string
                      tensorboard:
                        description: A folder with TensorBoard's event files, at any
                          depth.
                        maxLength: 1024
                        minLength: 1
                        pattern: ^\.?([^:$.]\.?)*$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: takes one of file and tensorboard
                      rule: has(self.file) != has(self.tensorboard)
                  stepMetric:
                    description: The name of the step on a log line. By default `step`,
                      else `epoch`, else reports count from 1.
                    maxLength: 253
                    minLength: 1
                    type: string
                  summary:
                    default: last
                    description: Which of a trial's values stands for it.
                    enum:
                    - last
                    - best
                    type: string
                required:
                - metric
                - mode
                type: object
                x-kubernetes-validations:
                - fieldPath: .pattern
                  message: must be a regular expression in RE2 syntax, which has no
                    lookaround and no backreferences
                  rule: '!has(self.pattern) || ''''.matches(self.pattern) in [true,
                    false]'
                - fieldPath: .pattern
                  message: must have a group named value, such as loss=(?P<value>[0-9.]+)
                  rule: '!has(self.pattern) || self.pattern.contains(''(?P<value>'')
                    || self.pattern.contains(''(?<value>'')'
                - fieldPath: .others
                  message: must name each metric once, and not the objective's own
                  rule: '!has(self.others) || self.others.all(a, a.metric != self.metric
                    && self.others.exists_one(b, b.metric == a.metric))'
              parallelism:
                description: The most trials to run at once. By default 4 with auto
                  and cmaes, else as many as fit. Required with tpe.
                maximum: 20000
                minimum: 1
                type: integer
              parameters:
                description: The space to search.
                items:
                  properties:
                    log:
                      default: false
                      description: Draws evenly over the orders of magnitude. min
                        must be above 0.
                      type: boolean
                    max:
                      description: The highest value, included.
                      maximum: 1000000000000000000
                      minimum: -1000000000000000000
                      type: number
                    min:
                      description: The lowest value, included.
                      maximum: 1000000000000000000
                      minimum: -1000000000000000000
                      type: number
                    mutable:
                      default: true
                      description: Whether PBT may change it. Set it to false for
                        what shapes the model, such as its layers.
                      type: boolean
                    name:
                      description: What `${params.NAME}` and the SDK call it.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be letters, digits, '_', '-', '.' and '/'
                        rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_./]*$')
                    normal:
                      description: 'A prior: draws near its mean more often, and never
                        outside min and max. Grid search ignores it.'
                      properties:
                        mean:
                          description: The likeliest value, between min and max.
                          maximum: 1000000000000000000
                          minimum: -1000000000000000000
                          type: number
                        stddev:
                          description: The standard deviation. With log, in powers
                            of ten.
                          exclusiveMinimum: true
                          maximum: 1000000000000000000
                          minimum: 0
                          type: number
                      required:
                      - mean
                      - stddev
                      type: object
                    step:
                      description: Allows only min, min + step, and so on. Grid search
                        needs it for a float.
                      exclusiveMinimum: true
                      minimum: 0
                      type: number
                    type:
                      description: A float or an int is drawn from min to max, and
                        a choice from values.
                      enum:
                      - float
                      - int
                      - choice
                      type: string
                    values:
                      description: A choice's strings, numbers, booleans, lists, maps
                        or null. If all but null are numbers and one has a fraction,
                        all are floats. Otherwise 1.0 is stored as 1; quote it to
                        keep it.
                      items:
                        maxLength: 4096
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 1000
                      minItems: 1
                      type: array
                    when:
                      description: Makes it active only under some values of another
                        parameter.
                      properties:
                        parameter:
                          description: A choice, an int or a float with a step. If
                            it has a `when` itself, it must be listed earlier.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be letters, digits, '_', '-', '.' and '/'
                            rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_./]*$')
                        values:
                          description: The values of that parameter under which this
                            one is active.
                          items:
                            maxLength: 4096
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 1000
                          minItems: 1
                          type: array
                      required:
                      - parameter
                      - values
                      type: object
                  required:
                  - name
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: a float or int parameter needs min and max
                    rule: self.type == 'choice' || (has(self.min) && has(self.max))
                  - message: a choice parameter needs values, and no other type takes
                      them
                    rule: (self.type == 'choice') == has(dyn(self).values)
                  - message: a choice parameter takes no min, max, step or log
                    rule: self.type != 'choice' || !(has(self.min) || has(self.max)
                      || has(self.step) || self.log)
                  - fieldPath: .min
                    message: must not be above max
                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                  - fieldPath: .min
                    message: must be above 0 in a log range
                    rule: '!self.log || !has(self.min) || self.min > 0.0'
                  - fieldPath: .normal
                    message: is only for a float or int parameter
                    rule: self.type != 'choice' || !has(self.normal)
                  - fieldPath: .normal.mean
                    message: must lie between min and max
                    rule: '!has(self.normal) || !has(self.min) || !has(self.max) ||
                      (self.normal.mean >= self.min && self.normal.mean <= self.max)'
                  - fieldPath: .min
                    message: must be a whole number below 2^53 for an int parameter
                    rule: self.type != 'int' || !has(self.min) || (self.min >= -9007199254740991.0
                      && self.min <= 9007199254740991.0 && self.min == double(int(self.min)))
                  - fieldPath: .max
                    message: must be a whole number below 2^53 for an int parameter
                    rule: self.type != 'int' || !has(self.max) || (self.max >= -9007199254740991.0
                      && self.max <= 9007199254740991.0 && self.max == double(int(self.max)))
                  - fieldPath: .step
                    message: must be a whole number below 2^53 for an int parameter
                    rule: self.type != 'int' || !has(self.step) || (self.step >= -9007199254740991.0
                      && self.step <= 9007199254740991.0 && self.step == double(int(self.step)))
                maxItems: 256
                minItems: 1
                type: array
              placement:
                default: {}
                description: How the job's trials lie among each other.
                properties:
                  strategy:
                    description: Spread evens trials out over the domains, Pack fills
                      one after another, and StrictSpread allows one trial in each.
                      By default a trial with GPUs takes the tightest fit, and others
                      spread over the nodes that have no GPUs.
                    enum:
                    - Spread
                    - Pack
                    - StrictSpread
                    - SPREAD
                    - PACK
                    - STRICT_SPREAD
                    type: string
                  together:
                    default: false
                    description: Starts nothing until `parallelism` trials, or else
                      all, fit at once.
                    type: boolean
                  topologyKey:
                    default: kubernetes.io/hostname
                    description: The node label whose values are the domains.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                type: object
              rerun:
                description: Makes it the repetition of another job's trial. `trialyard
                  rerun` sets this.
                properties:
                  checkpoint:
                    description: Its checkpoint to go on from. No clean-up removes
                      that while this job exists.
                    properties:
                      path:
                        description: The folder, as the trial's pods see it, or its
                          URL.
                        maxLength: 2048
                        pattern: ^[a-z][a-z0-9]*://[^@?]+$|^/.+$
                        type: string
                      step:
                        description: The steps done when it was saved.
                        maximum: 1000000000
                        minimum: 0
                        type: number
                    required:
                    - path
                    - step
                    type: object
                  savesAtExit:
                    default: false
                    description: For a program without the SDK that saves into TRIALYARD_CHECKPOINT_DIR.
                    type: boolean
                  seed:
                    description: Its TRIALYARD_SEED.
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  trial:
                    description: The trial that this job repeats.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - trial
                - seed
                type: object
              retry:
                description: Append an entry, such as `{}`, to run failed trials again.
                  That reopens a finished job.
                items:
                  properties:
                    memory:
                      description: The memory that each of their pods gets, service
                        pods apart.
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minItems: 1
                      minProperties: 1
                      minimum: 0
                      not:
                        enum:
                        - true
                        - false
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    trials:
                      description: The names of failed trials. Without it, all that
                        have failed by then.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 1000
                      type: array
                  type: object
                maxItems: 1000
                type: array
              scheduler:
                default: {}
                description: The rule that stops, pauses or replaces weak trials.
                  Without one, every trial runs to its end.
                properties:
                  asha:
                    description: 'Asynchronous successive halving: only the best at
                      each rung go on. Needs maxSteps.'
                    properties:
                      graceSteps:
                        default: 1
                        description: 'The first rung: no trial is stopped before this
                          step.'
                        maximum: 1000000000
                        minimum: 0.001
                        type: number
                      promotion:
                        default: false
                        description: Pauses every trial at each rung and resumes the
                          best, instead of deciding on arrival. Needs storage.
                        type: boolean
                      reductionFactor:
                        default: 3
                        description: One trial in this many passes a rung, and each
                          rung is this many times further than the last.
                        maximum: 1000
                        minimum: 2
                        type: integer
                    type: object
                  median:
                    description: Stops a trial that does worse than the median of
                      the others.
                    properties:
                      graceSteps:
                        default: 3
                        description: No trial is stopped before this step.
                        maximum: 1000000000
                        minimum: 0.001
                        type: number
                      minTrials:
                        default: 5
                        description: How many trials must have reached a step before
                          one is stopped there.
                        maximum: 20000
                        minimum: 1
                        type: integer
                    type: object
                  pbt:
                    description: 'Population based training: weak members go on from
                      the checkpoints of strong ones, with changed parameters. Needs
                      maxSteps and storage.'
                    properties:
                      interval:
                        default: 4
                        description: The steps between two comparisons of a member
                          with the rest.
                        maximum: 1000000000
                        minimum: 0.001
                        type: number
                      quantile:
                        default: 0.25
                        description: The share of the population at the bottom that
                          is replaced, and at the top that donates.
                        exclusiveMinimum: true
                        maximum: 0.5
                        minimum: 0
                        type: number
                      resampleProbability:
                        default: 0.25
                        description: The chance that a parameter is drawn again, instead
                          of moved a little.
                        maximum: 1
                        minimum: 0
                        type: number
                      synchronous:
                        default: false
                        description: Compares members only once all have reached the
                          interval.
                        type: boolean
                    type: object
                type: object
                x-kubernetes-validations:
                - message: takes at most one of asha, median and pbt
                  rule: size(dyn(self)) <= 1
              search:
                default: {}
                description: How parameters are drawn.
                properties:
                  algorithm:
                    default: random
                    description: auto chooses what to try and how long to train it,
                      and takes no scheduler. random draws independently, sobol spreads
                      its draws evenly, grid tries every point in order, and tpe and
                      cmaes learn from earlier trials.
                    enum:
                    - auto
                    - random
                    - sobol
                    - grid
                    - tpe
                    - cmaes
                    type: string
                  exclude:
                    description: 'Partial points that are never drawn, such as `{optimizer:
                      sgd, batch: 8}`.'
                    items:
                      additionalProperties:
                        maxLength: 4096
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxProperties: 256
                      type: object
                    maxItems: 1000
                    type: array
                  learnFrom:
                    description: Earlier jobs of this namespace, whose trials inform
                      the search and are not run again. It can be changed until they
                      have been read.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    maxItems: 8
                    type: array
                  seed:
                    description: The same seed draws the same parameters. By default
                      it comes from the job's UID.
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  startWith:
                    description: Points to try first. A parameter that a point leaves
                      out is drawn. One that is appended later runs next, on top of
                      maxTrials, and reopens a finished job.
                    items:
                      additionalProperties:
                        maxLength: 4096
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxProperties: 256
                      type: object
                    maxItems: 1000
                    type: array
                type: object
                x-kubernetes-validations:
                - fieldPath: .startWith
                  message: 'can only grow: keep the entries that it has, and append
                    new ones'
                  reason: FieldValueForbidden
                  rule: dyn(self).?startWith.orValue([]) in [dyn(oldSelf).?startWith.orValue([])]
                    || size(dyn(self).?startWith.orValue([])) > size(dyn(oldSelf).?startWith.orValue([]))
                    && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(a, [0, 1, 2, 3, 4, 5, 6,
                    7, 8, 9].all(b, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(c, [100 * a
                    + 10 * b + c].all(i, i >= size(dyn(oldSelf).?startWith.orValue([]))
                    || dyn(self).?startWith.orValue([])[i] in [dyn(oldSelf).?startWith.orValue([])[i]]))))
                - fieldPath: .algorithm
                  message: cannot be changed (only startWith, learnFrom can); delete
                    it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?algorithm in [dyn(oldSelf).?algorithm]
                - fieldPath: .seed
                  message: cannot be changed (only startWith, learnFrom can); delete
                    it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?seed in [dyn(oldSelf).?seed]
                - fieldPath: .exclude
                  message: cannot be changed (only startWith, learnFrom can); delete
                    it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?exclude in [dyn(oldSelf).?exclude]
              stop:
                description: 'Ends the job now, with the best that it has: trials
                  save and stop. Unsetting it reopens the job.'
                type: boolean
              suspend:
                default: false
                description: While true, trials save, give up their pods and wait.
                type: boolean
              timeout:
                description: A budget of time, such as `12h`, from the job's start
                  or its last resuming or reopening. Running trials are then stopped,
                  and the job succeeds if it has a best trial. Raising it reopens
                  the job.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
              trialTemplate:
                description: 'What each trial runs: a TrialGroup''s spec without params
                  and stop.'
                properties:
                  args:
                    description: Its arguments, as on a container. One that names
                      an inactive parameter is left out.
                    items:
                      type: string
                    maxItems: 4096
                    type: array
                  bundles:
                    description: The trial's pods, which start all together or not
                      at all. At most 1,024 pods in all.
                    items:
                      properties:
                        args:
                          description: Replaces the trial's args.
                          items:
                            type: string
                          maxItems: 4096
                          type: array
                        command:
                          description: Replaces the trial's command.
                          items:
                            type: string
                          maxItems: 4096
                          type: array
                        count:
                          default: 1
                          description: How many such pods the trial has.
                          maximum: 1024
                          minimum: 1
                          type: integer
                        cpu:
                          description: 'The CPUs that a pod requests: `2`, `0.5` or
                            `500m`. No limit is set.'
                          maxItems: 0
                          maxLength: 32
                          maxProperties: 0
                          minItems: 1
                          minProperties: 1
                          minimum: 0
                          not:
                            enum:
                            - true
                            - false
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        devices:
                          description: 'A pod''s devices through Dynamic Resource
                            Allocation: `[{class: gpu.nvidia.com, count: 1}]`.'
                          items:
                            properties:
                              class:
                                description: The name of a DeviceClass, such as `gpu.nvidia.com`.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              count:
                                default: 1
                                description: How many of its devices a pod gets.
                                maximum: 32
                                minimum: 1
                                type: integer
                            required:
                            - class
                            type: object
                          maxItems: 8
                          type: array
                        env:
                          description: Added to the trial's variables, replacing those
                            of the same name.
                          items:
                            properties:
                              name:
                                description: The variable's name.
                                maxLength: 253
                                pattern: ^[ -<>-~]+$
                                type: string
                              value:
                                description: Its value, in which `${params.NAME}`
                                  and `$(NAME)` are replaced.
                                type: string
                              valueFrom:
                                description: 'Where its value comes from, as on a
                                  container: secretKeyRef, configMapKeyRef or fieldRef.'
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .valueFrom
                              message: cannot be set together with value
                              rule: '!has(self.value) || !has(self.valueFrom)'
                          maxItems: 512
                          type: array
                        gpu:
                          description: 'A pod''s GPUs: a whole number, or a fraction
                            below 1 of one shared device.'
                          maximum: 1024
                          minimum: 0
                          type: number
                        gpuMemory:
                          description: 'The least memory that each of a pod''s GPUs
                            has to itself: `10Gi`. Without `gpu`, a pod gets the smallest
                            slice or device with that much. A time slice has none.'
                          maxItems: 0
                          maxLength: 32
                          maxProperties: 0
                          minItems: 1
                          minProperties: 1
                          minimum: 0
                          not:
                            enum:
                            - true
                            - false
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        gpuTotal:
                          description: GPUs in all, cut into the fewest equal pods
                            of a size that the pool allows. The other amounts are
                            each pod's.
                          maximum: 8192
                          minimum: 1
                          type: integer
                        image:
                          description: Replaces the trial's image.
                          maxLength: 2048
                          pattern: ^[!-~]+$
                          type: string
                        memory:
                          description: 'A pod''s memory, as request and limit: `512Mi`,
                            `4Gi`.'
                          maxItems: 0
                          maxLength: 32
                          maxProperties: 0
                          minItems: 1
                          minProperties: 1
                          minimum: 0
                          not:
                            enum:
                            - true
                            - false
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        minCount:
                          description: 'Makes the bundle elastic: it starts with at
                            least this many pods, and grows to `count` in free room.'
                          maximum: 1024
                          minimum: 1
                          type: integer
                        name:
                          description: 'Names its pods: their hostnames are NAME-0,
                            NAME-1 and so on. By default `bundle-` and its position.'
                          maxLength: 58
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        resources:
                          additionalProperties:
                            maximum: 1000000000
                            minimum: 0
                            type: integer
                          description: 'A pod''s extended resources, in whole numbers:
                            `{example.com/license: 2}`.'
                          maxProperties: 16
                          type: object
                        service:
                          default: false
                          description: 'Whether its pods only serve the others: they
                            have no rank, and are stopped when the rest have ended.'
                          type: boolean
                        size:
                          description: A named size, such as `gpu.small`. An amount
                            set beside it replaces the size's.
                          maxLength: 63
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .gpu
                        message: 'must be a whole number, or a fraction below 1: a
                          fraction cannot span two devices'
                        rule: '!has(self.gpu) || self.gpu < 1.0 || self.gpu > 1024.0
                          || self.gpu == double(int(self.gpu))'
                      - fieldPath: .resources
                        message: NAME needs a domain, such as example.com/NAME (cpu,
                          memory and gpu are fields of their own)
                        messageExpression: '[(has(self.resources) ? self.resources.filter(name,
                          !name.contains(''/'')) : [])].map(found, ''%s needs a domain,
                          such as example.com/%s (cpu, memory and gpu are fields of
                          their own)''.format([found[0], found[0]]))[0]'
                        rule: 'size((has(self.resources) ? self.resources.filter(name,
                          !name.contains(''/'')) : [])) == 0'
                      - fieldPath: .resources
                        message: NAME is not the name of an extended resource, such
                          as example.com/license
                        messageExpression: '[(has(self.resources) ? self.resources.filter(name,
                          name.contains(''/'') && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                          || name.contains(''kubernetes.io/''))) : [])].map(found,
                          ''%s is not the name of an extended resource, such as example.com/license''.format([found[0]]))[0]'
                        rule: 'size((has(self.resources) ? self.resources.filter(name,
                          name.contains(''/'') && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                          || name.contains(''kubernetes.io/''))) : [])) == 0'
                      - message: 'the bundle is empty: give it cpu, memory, gpu, gpuTotal,
                          devices, resources or a size'
                        rule: has(dyn(self).cpu) || has(dyn(self).memory) || has(self.gpuTotal)
                          || has(self.size) || has(dyn(self).gpuMemory) || (has(self.devices)
                          && size(self.devices) > 0) || (has(self.gpu) && self.gpu
                          > 0.0) || (has(self.resources) && self.resources.exists(name,
                          self.resources[name] > 0))
                      - fieldPath: .resources
                        message: nvidia.com/gpu cannot be set together with gpu or
                          gpuTotal; keep one
                        rule: '!has(self.resources) || !(''nvidia.com/gpu'' in self.resources)
                          || !(has(self.gpuTotal) || (has(self.gpu) && self.gpu >
                          0.0))'
                      - fieldPath: .gpuMemory
                        message: 'asks for a GPU, so it cannot be set together with
                          gpu: 0 or with nvidia.com/gpu in resources'
                        rule: '!has(dyn(self).gpuMemory) || !((has(self.gpu) && self.gpu
                          == 0.0) || (has(self.resources) && ''nvidia.com/gpu'' in
                          self.resources))'
                      - fieldPath: .minCount
                        message: must not be above count
                        rule: '!has(self.minCount) || self.minCount <= self.count'
                      - fieldPath: .gpuTotal
                        message: decides the pods and their GPUs, so it cannot be
                          set together with gpu, count or minCount
                        rule: '!has(self.gpuTotal) || (!has(self.gpu) && self.count
                          == 1 && !has(self.minCount))'
                    maxItems: 32
                    minItems: 1
                    type: array
                  code:
                    description: The folder that is the program's working directory.
                      `trialyard run --code` sets this.
                    properties:
                      commit:
                        description: The git commit that was checked out. It ends
                          in `-dirty` if the folder differed from it.
                        maxLength: 80
                        type: string
                      digest:
                        description: The SHA-256 of the archive, which each pod checks
                          before it unpacks it.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                      file:
                        description: A larger archive, in the folder `.code` of `storage`.
                        maxLength: 128
                        pattern: ^[0-9a-z][-0-9a-z.]*$
                        type: string
                      hash:
                        description: The SHA-256 of the names and contents of the
                          folder's files.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                      secrets:
                        description: The Secrets that hold a small archive, in order.
                        items:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 4
                        minItems: 1
                        type: array
                    required:
                    - hash
                    - digest
                    type: object
                    x-kubernetes-validations:
                    - message: takes one of secrets and file
                      rule: has(self.secrets) != has(self.file)
                  command:
                    description: The program, as on a container. `${params.NAME}`
                      is replaced by the parameter's value.
                    items:
                      type: string
                    maxItems: 4096
                    type: array
                  env:
                    description: Its environment, as on a container. A variable that
                      names an inactive parameter is left out.
                    items:
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          pattern: ^[ -<>-~]+$
                          type: string
                        value:
                          description: Its value, in which `${params.NAME}` and `$(NAME)`
                            are replaced.
                          type: string
                        valueFrom:
                          description: 'Where its value comes from, as on a container:
                            secretKeyRef, configMapKeyRef or fieldRef.'
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .valueFrom
                        message: cannot be set together with value
                        rule: '!has(self.value) || !has(self.valueFrom)'
                    maxItems: 512
                    type: array
                  files:
                    additionalProperties:
                      maxLength: 102400
                      type: string
                    description: Text files in the container, by absolute path, with
                      `${params.NAME}` replaced.
                    maxProperties: 32
                    type: object
                  growMemory:
                    description: Starts a trial again with more memory after OOMKilled,
                      which spends no retry.
                    properties:
                      factor:
                        default: 2
                        description: What a bundle's memory is multiplied by each
                          time.
                        exclusiveMinimum: true
                        maximum: 1000
                        minimum: 1
                        type: number
                      max:
                        description: The most that a pod gets. A trial that runs out
                          of this much fails, or spends a retry.
                        maxItems: 0
                        maxLength: 32
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - max
                    type: object
                  image:
                    description: The container image, passed on unchanged. Required
                      unless every bundle has its own.
                    maxLength: 2048
                    pattern: ^[!-~]+$
                    type: string
                  passParams:
                    description: Appends every active parameter to the arguments,
                      as `--lr=0.1` or as Hydra's `lr=0.1`.
                    enum:
                    - flags
                    - hydra
                    type: string
                  podTemplate:
                    description: 'A pod template for all else: volumes, tolerations,
                      sidecars, a service account.'
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        properties:
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels for the pods.
                            maxProperties: 256
                            type: object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - fieldPath: .labels
                          message: 'NAME cannot be set: labels under trialyard.dev/
                            belong to Trialyard'
                          messageExpression: '[(has(self.labels) ? self.labels.filter(key,
                            key.startsWith(''trialyard.dev/'')) : [])].map(found,
                            ''%s cannot be set: labels under trialyard.dev/ belong
                            to Trialyard''.format([found[0]]))[0]'
                          rule: 'size((has(self.labels) ? self.labels.filter(key,
                            key.startsWith(''trialyard.dev/'')) : [])) == 0'
                      spec:
                        description: Any fields of a pod's spec. A container named
                          `trial` is merged with the one that runs the program.
                        properties:
                          nodeName:
                            description: 'Never allowed: it would bypass the scheduler.
                              Use nodeSelector or affinity.'
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - fieldPath: .nodeName
                          message: cannot be set, since it bypasses the scheduler;
                            use nodeSelector or affinity
                          rule: '!has(self.nodeName)'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: holds only metadata and spec; volumes, tolerations
                        and the like go under spec
                      rule: 'size(dyn(self)) == (has(self.metadata) ? 1 : 0) + (has(self.spec)
                        ? 1 : 0)'
                  pool:
                    default: default
                    description: The pool of nodes to run in, from the operator's
                      configuration.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  priority:
                    default: 0
                    description: Higher is served first, up to the pool's maxPriority.
                    maximum: 1000000000
                    minimum: -1000000000
                    type: integer
                  reportTimeout:
                    description: Fails an attempt after this long without a report,
                      which spends a retry.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m, 1h30m or 7d
                      rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                  retries:
                    default: 0
                    description: How often to start again after the program's own
                      failure. An eviction or a lost node is free.
                    maximum: 1000
                    minimum: 0
                    type: integer
                  skipExitCode:
                    description: A program that exits with this code ends its trial
                      as Stopped, reason Skipped, with no value.
                    maximum: 255
                    minimum: 1
                    type: integer
                  storage:
                    description: A shared volume for checkpoints and for each trial's
                      own folder.
                    properties:
                      claimName:
                        description: A PersistentVolumeClaim in the same namespace.
                          A ReadWriteOnce one confines all trials to a node.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      keep:
                        default: best
                        description: 'Whose last checkpoint outlives the job: the
                          best trial''s, every trial''s or nobody''s.'
                        enum:
                        - best
                        - all
                        - none
                        type: string
                      mountPath:
                        default: /mnt/trialyard
                        description: Where the pods see the volume. With `url`, where
                          they keep what is on its way to or from it.
                        maxLength: 1024
                        pattern: ^/+[^/:][^:]*$
                        type: string
                      url:
                        description: In place of claimName, a bucket such as `s3://bucket/prefix`.
                          It needs the SDK, and fsspec's back end in the image. The
                          pods' own credentials are used.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: must look like s3://bucket/prefix, with no user,
                            password, port, query or wildcard; credentials and the
                            endpoint go into the pod's variables
                          rule: self.matches(r'^(file:///|[a-z][a-z0-9]*://)[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*(/[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*)*/?$')
                    type: object
                    x-kubernetes-validations:
                    - message: takes one of claimName and url
                      rule: has(self.claimName) != has(self.url)
                  strategy:
                    default: Pack
                    description: How this trial's pods lie among each other. Pack
                      and Spread are preferences. StrictPack puts all in one domain,
                      and StrictSpread each in its own. Ray's spellings, such as STRICT_PACK,
                      mean the same.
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
                  timeout:
                    description: Stops the trial after this much running time, such
                      as `2h`. One that has reported no value fails.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m, 1h30m or 7d
                      rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                  topologyKey:
                    default: kubernetes.io/hostname
                    description: The node label whose values are the domains of `strategy`.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                required:
                - bundles
                type: object
                x-kubernetes-validations:
                - fieldPath: .image
                  message: is required, here or on every bundle
                  rule: has(self.image) || self.bundles.all(b, has(b.image))
                - fieldPath: .bundles
                  message: a trial has at most 1024 pods
                  rule: self.bundles.map(b, b.count).sum() <= 1024
                - fieldPath: .bundles
                  message: at least one must not be a service, or the trial would
                    never end
                  rule: self.bundles.exists(b, !b.service)
                - fieldPath: .bundles
                  message: the name NAME is used twice
                  messageExpression: '[self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c,
                    has(c.name) && c.name == b.name), b.name)].map(found, ''the name
                    %s is used twice''.format([found[0]]))[0]'
                  rule: size(self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c,
                    has(c.name) && c.name == b.name), b.name)) == 0
                - fieldPath: .bundles
                  message: 'the name NAME is taken: a bundle without a name is called
                    after its position'
                  messageExpression: '[self.bundles.map(b, has(b.name) && b.name.matches(''^bundle-[1-9]?[0-9]$'')
                    && int(b.name.substring(7)) < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name),
                    b.name)].map(found, ''the name %s is taken: a bundle without a
                    name is called after its position''.format([found[0]]))[0]'
                  rule: size(self.bundles.map(b, has(b.name) && b.name.matches('^bundle-[1-9]?[0-9]$')
                    && int(b.name.substring(7)) < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name),
                    b.name)) == 0
                - fieldPath: .storage
                  message: is required with code.file, which lies on it
                  rule: has(self.storage) || !has(self.code) || !has(self.code.file)
                - fieldPath: .timeout
                  message: must be longer than 0s
                  rule: '!has(self.timeout) || self.timeout.matches(''[1-9]'')'
                - fieldPath: .reportTimeout
                  message: must be longer than 0s
                  rule: '!has(self.reportTimeout) || self.reportTimeout.matches(''[1-9]'')'
                - fieldPath: .image
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?image in [dyn(oldSelf).?image]
                - fieldPath: .command
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?command in [dyn(oldSelf).?command]
                - fieldPath: .args
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?args in [dyn(oldSelf).?args]
                - fieldPath: .passParams
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?passParams in [dyn(oldSelf).?passParams]
                - fieldPath: .files
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?files in [dyn(oldSelf).?files]
                - fieldPath: .env
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?env in [dyn(oldSelf).?env]
                - fieldPath: .strategy
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?strategy in [dyn(oldSelf).?strategy]
                - fieldPath: .topologyKey
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?topologyKey in [dyn(oldSelf).?topologyKey]
                - fieldPath: .bundles
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?bundles in [dyn(oldSelf).?bundles]
                - fieldPath: .storage
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?storage in [dyn(oldSelf).?storage]
                - fieldPath: .code
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?code in [dyn(oldSelf).?code]
                - fieldPath: .pool
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?pool in [dyn(oldSelf).?pool]
                - fieldPath: .retries
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?retries in [dyn(oldSelf).?retries]
                - fieldPath: .skipExitCode
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?skipExitCode in [dyn(oldSelf).?skipExitCode]
                - fieldPath: .growMemory
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?growMemory in [dyn(oldSelf).?growMemory]
                - fieldPath: .podTemplate
                  message: cannot be changed (only priority, timeout, reportTimeout
                    can); delete it and apply it again
                  reason: FieldValueForbidden
                  rule: dyn(self).?podTemplate in [dyn(oldSelf).?podTemplate]
              ttlAfterFinished:
                description: Deletes the job this long after it has ended.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
              warmPods:
                default: {}
                description: How the pods of finished SDK trials are kept for the
                  next ones.
                properties:
                  idleTimeout:
                    default: 30s
                    description: How long a pod waits for the job's next trial. It
                      yields at once to any waiting trial.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m, 1h30m or 7d
                      rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                  reserve:
                    default: 0
                    description: How many pods outlast the timeout.
                    maximum: 20000
                    minimum: 0
                    type: integer
                type: object
            required:
            - objective
            - parameters
            - trialTemplate
            type: object
            x-kubernetes-validations:
            - fieldPath: .parameters
              message: the name NAME is used twice
              messageExpression: '[[self.parameters.map(p, true, dyn(p.name))].map(names,
                self.parameters.map(p, names.indexOf(p.name) != names.lastIndexOf(p.name),
                p.name))[0]].map(found, ''the name %s is used twice''.format([found[0]]))[0]'
              rule: size([self.parameters.map(p, true, dyn(p.name))].map(names, self.parameters.map(p,
                names.indexOf(p.name) != names.lastIndexOf(p.name), p.name))[0]) ==
                0
            - fieldPath: .parameters
              message: when.parameter names NAME, but no choice, int or float with
                a step has that name
              messageExpression: '[[self.parameters.map(p, p.type != ''float'' ||
                has(p.step), dyn(p.name))].map(names, self.parameters.map(p, has(p.when)
                && !(p.when.parameter in names), p.when.parameter))[0]].map(found,
                ''when.parameter names %s, but no choice, int or float with a step
                has that name''.format([found[0]]))[0]'
              rule: size([self.parameters.map(p, p.type != 'float' || has(p.step),
                dyn(p.name))].map(names, self.parameters.map(p, has(p.when) && !(p.when.parameter
                in names), p.when.parameter))[0]) == 0
            - fieldPath: .parameters
              message: NAME has a when itself, so it must come before each parameter
                whose when names it
              messageExpression: '[[self.parameters.map(p, has(p.when), dyn(p.name))].map(names,
                self.parameters.map(p, has(p.when) && names.indexOf(p.when.parameter)
                >= names.indexOf(p.name), p.when.parameter))[0]].map(found, ''%s has
                a when itself, so it must come before each parameter whose when names
                it''.format([found[0]]))[0]'
              rule: size([self.parameters.map(p, has(p.when), dyn(p.name))].map(names,
                self.parameters.map(p, has(p.when) && names.indexOf(p.when.parameter)
                >= names.indexOf(p.name), p.when.parameter))[0]) == 0
            - fieldPath: .parameters
              message: grid search needs a step for the float parameter NAME
              messageExpression: '[self.parameters.map(p, self.search.algorithm ==
                ''grid'' && p.type == ''float'' && !has(p.step), p.name)].map(found,
                ''grid search needs a step for the float parameter %s''.format([found[0]]))[0]'
              rule: size(self.parameters.map(p, self.search.algorithm == 'grid' &&
                p.type == 'float' && !has(p.step), p.name)) == 0
            - fieldPath: .parameters
              message: the grid has more points than the limit of 20000 trials; make
                it smaller, or set maxTrials
              rule: 'self.search.algorithm != ''grid'' || has(self.maxTrials) || has(self.maxTotalSteps)
                || [self.parameters.map(p, !has(p.when), has(dyn(p).values) ? double(size(dyn(p).values))
                : !has(p.min) || !has(p.max) || p.min > p.max || (p.type == ''float''
                && !has(p.step)) ? 1.0 : double(int([(p.max - p.min) / p.?step.orValue(1.0),
                20000.0].min())) + 1.0).filter(points, points > 1.0)].all(n, size(n)
                <= 14 && n[?0].orValue(1.0) * n[?1].orValue(1.0) * n[?2].orValue(1.0)
                * n[?3].orValue(1.0) * n[?4].orValue(1.0) * n[?5].orValue(1.0) * n[?6].orValue(1.0)
                * n[?7].orValue(1.0) * n[?8].orValue(1.0) * n[?9].orValue(1.0) * n[?10].orValue(1.0)
                * n[?11].orValue(1.0) * n[?12].orValue(1.0) * n[?13].orValue(1.0)
                <= 20000.0)'
            - fieldPath: .maxTrials
              message: is required, except with grid search or maxTotalSteps
              rule: has(self.maxTrials) || has(self.maxTotalSteps) || self.search.algorithm
                in ['grid', 'auto']
            - fieldPath: .search.algorithm
              message: 'auto needs a budget: set maxTrials, maxTotalSteps or timeout'
              rule: self.search.algorithm != 'auto' || has(self.maxTrials) || has(self.maxTotalSteps)
                || has(self.timeout)
            - fieldPath: .scheduler
              message: cannot be used with search.algorithm auto, which stops and
                pauses trials itself; remove it
              rule: self.search.algorithm != 'auto' || size(dyn(self.scheduler)) ==
                0
            - fieldPath: .parallelism
              message: is required with tpe, which learns nothing if all trials start
                at once
              rule: has(self.parallelism) || self.search.algorithm != 'tpe'
            - fieldPath: .maxSteps
              message: is required with the asha and pbt schedulers
              rule: has(self.maxSteps) || !(has(self.scheduler.asha) || has(self.scheduler.pbt))
            - fieldPath: .trialTemplate.storage
              message: is required with pbt and with asha promotion, which resume
                trials from checkpoints
              rule: has(self.trialTemplate.storage) || !(has(self.scheduler.pbt) ||
                (has(self.scheduler.asha) && self.scheduler.asha.promotion))
            - fieldPath: .maxTotalSteps
              message: must be at least maxSteps, or no trial could run to its end
              rule: '!has(self.maxTotalSteps) || !has(self.maxSteps) || self.maxTotalSteps
                >= self.maxSteps'
            - fieldPath: .confirm
              message: cannot be used with pbt, whose members change their parameters
                and have no one point to rerun
              rule: '!has(self.confirm) || !has(self.scheduler.pbt)'
            - fieldPath: .timeout
              message: must be longer than 0s
              rule: '!has(self.timeout) || self.timeout.matches(''[1-9]'')'
            - fieldPath: .search.startWith
              message: its points times the job's parameters must be at most 100,000
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(dyn(self.search).startWith) || size(dyn(self.search).startWith)
                * size(self.parameters) <= 100000
            - fieldPath: .retry
              message: 'can only grow: keep the entries that it has, and append new
                ones'
              reason: FieldValueForbidden
              rule: dyn(self).?retry.orValue([]) in [dyn(oldSelf).?retry.orValue([])]
                || size(dyn(self).?retry.orValue([])) > size(dyn(oldSelf).?retry.orValue([]))
                && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(a, [0, 1, 2, 3, 4, 5, 6, 7,
                8, 9].all(b, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(c, [100 * a + 10 *
                b + c].all(i, i >= size(dyn(oldSelf).?retry.orValue([])) || dyn(self).?retry.orValue([])[i]
                in [dyn(oldSelf).?retry.orValue([])[i]]))))
            - fieldPath: .objective
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?objective in [dyn(oldSelf).?objective]
            - fieldPath: .parameters
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?parameters in [dyn(oldSelf).?parameters]
            - fieldPath: .scheduler
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?scheduler in [dyn(oldSelf).?scheduler]
            - fieldPath: .maxSteps
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?maxSteps in [dyn(oldSelf).?maxSteps]
            - fieldPath: .confirm
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?confirm in [dyn(oldSelf).?confirm]
            - fieldPath: .placement
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?placement in [dyn(oldSelf).?placement]
            - fieldPath: .warmPods
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?warmPods in [dyn(oldSelf).?warmPods]
            - fieldPath: .rerun
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom,
                parallelism, maxFailedTrials, timeout, ttlAfterFinished, suspend,
                stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              reason: FieldValueForbidden
              rule: dyn(self).?rerun in [dyn(oldSelf).?rerun]
          status:
            description: What has happened, written by the operator.
            properties:
              added:
                description: The numbers of the trials of the points that were appended
                  since.
                items:
                  type: integer
                type: array
              best:
                description: The best trial so far. One that ran to its end goes before
                  any other, and one whose program failed does not count.
                properties:
                  checkpoint:
                    description: Its checkpoint of that step, where it saved one and
                      storage.keep keeps it.
                    properties:
                      path:
                        description: The folder, as the trial's pods see it, or its
                          URL.
                        type: string
                      step:
                        description: The steps done when it was saved.
                        type: number
                    type: object
                  confirmed:
                    description: How its point did under the seeds of `confirm`.
                    properties:
                      failed:
                        description: Under how many more the point failed, was not
                          finite or broke a constraint.
                        type: integer
                      mean:
                        description: The mean of the objective over the seeds.
                        type: number
                      seeds:
                        description: How many seeds the mean is of.
                        type: integer
                      stddev:
                        description: Their sample standard deviation. Absent for one
                          seed.
                        type: number
                    type: object
                  metrics:
                    additionalProperties:
                      type: number
                    description: Its other metrics at that step.
                    type: object
                  params:
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: Its parameters at that step.
                    type: object
                  reason:
                    description: 'In `top`: why the trial ended.'
                    type: string
                  step:
                    description: The step of that value.
                    type: number
                  trial:
                    description: The TrialGroup's name.
                    type: string
                  value:
                    description: Its objective.
                    type: number
                type: object
              completionTime:
                description: When it ended.
                type: string
              conditions:
                description: Complete, Failed and Suspended, as on a batch Job; and
                  warnings about the result.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The cause, in full.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      type: string
                    type:
                      description: A batch Job's Complete, Failed, Suspended, SuccessCriteriaMet
                        or FailureTarget; else a warning.
                      type: string
                  type: object
                type: array
              confirmation:
                description: What `confirm` runs again, and how that has gone.
                properties:
                  message:
                    description: The reason in full.
                    type: string
                  points:
                    description: The points that run again. The trials of the first
                      are numbered from 20000, of the next from 20100.
                    items:
                      properties:
                        checkpoint:
                          description: Its checkpoint of that step, where it saved
                            one and storage.keep keeps it.
                          properties:
                            path:
                              description: The folder, as the trial's pods see it,
                                or its URL.
                              type: string
                            step:
                              description: The steps done when it was saved.
                              type: number
                          type: object
                        confirmed:
                          description: How its point did under the seeds of `confirm`.
                          properties:
                            failed:
                              description: Under how many more the point failed, was
                                not finite or broke a constraint.
                              type: integer
                            mean:
                              description: The mean of the objective over the seeds.
                              type: number
                            seeds:
                              description: How many seeds the mean is of.
                              type: integer
                            stddev:
                              description: Their sample standard deviation. Absent
                                for one seed.
                              type: number
                          type: object
                        memory:
                          additionalProperties:
                            type: string
                          description: By bundle, the memory that the trial had been
                            given. Its reruns get the same.
                          type: object
                        metrics:
                          additionalProperties:
                            type: number
                          description: Its other metrics at that step.
                          type: object
                        params:
                          additionalProperties:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          description: Its parameters at that step.
                          type: object
                        reason:
                          description: 'In `top`: why the trial ended.'
                          type: string
                        reruns:
                          description: The reruns of this trial's point that have
                            ended.
                          items:
                            properties:
                              failed:
                                description: Whether it counts against the point.
                                  With neither this nor a value, the seed counts for
                                  no point.
                                type: boolean
                              seed:
                                description: Which of the seeds it had, from 0.
                                type: integer
                              value:
                                description: Its objective, if it ran to its end and
                                  kept the constraints.
                                type: number
                            type: object
                          type: array
                        step:
                          description: The step of that value.
                          type: number
                        trial:
                          description: The TrialGroup's name.
                          type: string
                        value:
                          description: Its objective.
                          type: number
                      type: object
                    type: array
                  reason:
                    description: Why the search ended. Absent while a reopened job
                      searches again.
                    type: string
                type: object
              deleted:
                description: The part of those that no TrialGroup shows any more.
                properties:
                  count:
                    description: How many TrialGroups were deleted.
                    type: integer
                  totalSteps:
                    description: The steps that they had trained.
                    type: number
                type: object
              done:
                description: Trials that have succeeded, stopped or failed.
                type: integer
              drawn:
                description: Every trial numbered below this has been started, and
                  is never drawn again.
                type: integer
              earlierRuns:
                description: The times that it ran before it was resumed or reopened.
                items:
                  properties:
                    completionTime:
                      description: When it then ended or was suspended.
                      type: string
                    startTime:
                      description: When the job started, or was resumed or reopened.
                      type: string
                  type: object
                type: array
              endedUnder:
                description: What must be raised to reopen the job, where `total`
                  does not tell.
                properties:
                  timeout:
                    description: Its timeout.
                    type: string
                  totalSteps:
                    description: Its maxTotalSteps.
                    type: integer
                  trials:
                    description: The most trials that the spec allowed.
                    type: integer
                type: object
              failedIndexes:
                description: The numbers of those that failed.
                type: string
              fitsAtOnce:
                description: How many of these trials the pool could hold, were it
                  free of all trials.
                type: integer
              forgone:
                description: 'Trials that are left out: the job had ended early, and
                  was reopened for a retry or a new point.'
                type: integer
              front:
                description: 'With objective.others: up to 32 trials that nothing
                  beats on all objectives, the best first.'
                items:
                  properties:
                    checkpoint:
                      description: Its checkpoint of that step, where it saved one
                        and storage.keep keeps it.
                      properties:
                        path:
                          description: The folder, as the trial's pods see it, or
                            its URL.
                          type: string
                        step:
                          description: The steps done when it was saved.
                          type: number
                      type: object
                    metrics:
                      additionalProperties:
                        type: number
                      description: The metrics of objective.constraints.
                      type: object
                    params:
                      additionalProperties:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      description: Its parameters.
                      type: object
                    reason:
                      description: Why the trial ended.
                      type: string
                    step:
                      description: The step of those values.
                      type: number
                    trial:
                      description: The TrialGroup's name.
                      type: string
                    values:
                      additionalProperties:
                        type: number
                      description: The objective and each of objective.others, by
                        metric.
                      type: object
                  type: object
                type: array
              id:
                description: 'What its trials'' names, its seed and its folder come
                  from: its first UID, also after a restore.'
                type: string
              lastSweep:
                description: 'Of a reopened job: which checkpoints were left after
                  it last ended.'
                properties:
                  keptTrials:
                    description: The numbers of the trials that kept a checkpoint.
                    items:
                      type: integer
                    type: array
                  time:
                    description: When the job had ended.
                    type: string
                type: object
              learned:
                description: What was read of the jobs in search.learnFrom. It outlives
                  them.
                properties:
                  jobs:
                    description: The jobs of search.learnFrom, as they were when they
                      were read.
                    items:
                      properties:
                        best:
                          description: The best of them that keeps this job's constraints.
                          properties:
                            checkpoint:
                              description: Its checkpoint of that step, where it saved
                                one and storage.keep keeps it.
                              properties:
                                path:
                                  description: The folder, as the trial's pods see
                                    it, or its URL.
                                  type: string
                                step:
                                  description: The steps done when it was saved.
                                  type: number
                              type: object
                            confirmed:
                              description: How its point did under the seeds of `confirm`.
                              properties:
                                failed:
                                  description: Under how many more the point failed,
                                    was not finite or broke a constraint.
                                  type: integer
                                mean:
                                  description: The mean of the objective over the
                                    seeds.
                                  type: number
                                seeds:
                                  description: How many seeds the mean is of.
                                  type: integer
                                stddev:
                                  description: Their sample standard deviation. Absent
                                    for one seed.
                                  type: number
                              type: object
                            metrics:
                              additionalProperties:
                                type: number
                              description: Its other metrics at that step.
                              type: object
                            params:
                              additionalProperties:
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              description: Its parameters at that step.
                              type: object
                            reason:
                              description: 'In `top`: why the trial ended.'
                              type: string
                            step:
                              description: The step of that value.
                              type: number
                            trial:
                              description: The TrialGroup's name.
                              type: string
                            value:
                              description: Its objective.
                              type: number
                          type: object
                        name:
                          description: The job's name.
                          type: string
                        trials:
                          description: How many of its trials were learned from.
                          type: integer
                      type: object
                    type: array
                  trials:
                    description: Their trials, as JSON, compressed with zlib, in base64.
                    type: string
                type: object
              note:
                description: 'What shapes the run: a population that takes turns,
                  a claim that holds it to one node.'
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                type: integer
              observedUid:
                description: The UID of the object that this status was written for.
                type: string
              paramsRead:
                description: The parameters that trials have read through the SDK.
                items:
                  type: string
                type: array
              phase:
                description: Where the job is in its life.
                enum:
                - Pending
                - Running
                - Suspended
                - Succeeded
                - Failed
                type: string
              retried:
                description: How many entries of spec.retry have been carried out.
                type: integer
              startTime:
                description: When the job started, or was last resumed or reopened.
                  Its timeout counts from here.
                type: string
              startingPoints:
                description: How many points search.startWith had when the job began.
                type: integer
              stoppedIndexes:
                description: The numbers of those that were stopped.
                type: string
              succeededIndexes:
                description: The numbers of the trials that succeeded, such as `0,3-5`.
                type: string
              swept:
                description: Whether the checkpoints that storage.keep does not name
                  were removed after the job ended.
                type: boolean
              timeoutSpent:
                description: The seconds of its timeout that were spent before that
                  was raised.
                type: number
              top:
                description: 'The best trials that have ended: up to five, or confirm.top
                  if that is more.'
                items:
                  properties:
                    checkpoint:
                      description: Its checkpoint of that step, where it saved one
                        and storage.keep keeps it.
                      properties:
                        path:
                          description: The folder, as the trial's pods see it, or
                            its URL.
                          type: string
                        step:
                          description: The steps done when it was saved.
                          type: number
                      type: object
                    confirmed:
                      description: How its point did under the seeds of `confirm`.
                      properties:
                        failed:
                          description: Under how many more the point failed, was not
                            finite or broke a constraint.
                          type: integer
                        mean:
                          description: The mean of the objective over the seeds.
                          type: number
                        seeds:
                          description: How many seeds the mean is of.
                          type: integer
                        stddev:
                          description: Their sample standard deviation. Absent for
                            one seed.
                          type: number
                      type: object
                    metrics:
                      additionalProperties:
                        type: number
                      description: Its other metrics at that step.
                      type: object
                    params:
                      additionalProperties:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      description: Its parameters at that step.
                      type: object
                    reason:
                      description: 'In `top`: why the trial ended.'
                      type: string
                    step:
                      description: The step of that value.
                      type: number
                    trial:
                      description: The TrialGroup's name.
                      type: string
                    value:
                      description: Its objective.
                      type: number
                  type: object
                type: array
              total:
                description: 'Trials in all: maxTrials, or fewer where the space has
                  fewer points, and those of `confirm`. Absent while only a budget
                  of steps or time bounds them.'
                type: integer
              totalSteps:
                description: The steps that the search's trials have trained, deleted
                  trials and steps trained twice included.
                type: number
              trials:
                description: The trials, by phase.
                properties:
                  failed:
                    description: Trials that failed with no retry left.
                    type: integer
                  paused:
                    description: Trials that wait for the scheduler or for the job
                      to resume, holding no pod.
                    type: integer
                  pending:
                    description: Trials that would run now if there were room, whether
                      or not their TrialGroup exists yet.
                    type: integer
                  running:
                    description: Trials all of whose pods have started.
                    type: integer
                  stopped:
                    description: Trials that were stopped early, or deleted before
                      their end.
                    type: integer
                  succeeded:
                    description: Trials that ran to their end.
                    type: integer
                type: object
              usage:
                description: What its pods have held, warm ones and those of deleted
                  trials too.
                properties:
                  cpu:
                    description: The CPUs that were held then.
                    type: number
                  cpuSeconds:
                    description: The CPUs that pods requested, times how long they
                      held them.
                    type: number
                  failed:
                    description: The part spent in attempts that failed.
                    properties:
                      cpuSeconds:
                        description: The CPUs that pods requested, times how long
                          they held them.
                        type: number
                      gpuSeconds:
                        description: The same for GPUs. A slice counts as its part
                          of a device.
                        type: number
                    type: object
                  gpu:
                    description: The GPUs that were held then.
                    type: number
                  gpuSeconds:
                    description: The same for GPUs. A slice counts as its part of
                      a device.
                    type: number
                  preempted:
                    description: The part spent in attempts that were preempted or
                      evicted, whether or not they had saved.
                    properties:
                      cpuSeconds:
                        description: The CPUs that pods requested, times how long
                          they held them.
                        type: number
                      gpuSeconds:
                        description: The same for GPUs. A slice counts as its part
                          of a device.
                        type: number
                    type: object
                  preemptions:
                    description: How often the pool took back the room of a trial
                      or of an elastic pod.
                    type: integer
                  time:
                    description: When this was counted. While pods run, that is at
                      most ten minutes ago.
                    type: string
                type: object
              waiting:
                description: Why the pending trials wait.
                properties:
                  message:
                    description: The numbers behind the reason, and what would change
                      the answer.
                    type: string
                  nodes:
                    description: The pool's nodes, alike ones folded together into
                      a bounded number of rows.
                    items:
                      properties:
                        count:
                          description: How many nodes are alike in this way.
                          type: integer
                        examples:
                          description: The names of a few of them.
                          items:
                            type: string
                          type: array
                        free:
                          description: What each has free of the resources that the
                            trial needs.
                          type: string
                        lacks:
                          description: What keeps the trial off them.
                          type: string
                      type: object
                    type: array
                  reason:
                    description: Why trials wait.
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
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
