# Generated from operator/trialyard/api by `python -m trialyard.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tuningjobs.trialyard.dev
spec:
  group: trialyard.dev
  names:
    kind: TuningJob
    listKind: TuningJobList
    plural: tuningjobs
    singular: tuningjob
    shortNames:
    - tj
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
    - name: Running
      type: integer
      jsonPath: .status.trials.running
    - name: Pending
      type: integer
      jsonPath: .status.trials.pending
    - name: Done
      type: integer
      jsonPath: .status.done
    - name: Best
      type: number
      jsonPath: .status.best.value
    - name: Waiting
      type: string
      jsonPath: .status.waiting.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Best Trial
      type: string
      jsonPath: .status.best.trial
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.waiting.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A hyperparameter search: it draws parameters, runs a trial for each draw, stops the weak ones
          and names the best.'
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
              objective:
                type: object
                properties:
                  metric:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: The name under which the program reports the value to optimise.
                  mode:
                    enum:
                    - max
                    - min
                    type: string
                    description: Whether higher or lower is better.
                  goal:
                    type: number
                    description: The job succeeds as soon as a trial reaches this value.
                  summary:
                    enum:
                    - last
                    - best
                    type: string
                    default: last
                    description: Which of a trial's values stands for it.
                  stepMetric:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: The name of the step on a log line. By default `step`, else `epoch`, else reports
                      count from 1.
                  pattern:
                    type: string
                    maxLength: 1024
                    description: Reads reports from the log with this RE2 expression instead. It has a group `(?P<value>...)`,
                      and may have `(?P<step>...)`.
                  source:
                    type: object
                    properties:
                      file:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^\.?([^:$.]\.?)*$
                        description: A file of JSON lines or of text, or one whose name ends in `.csv` or `.tsv`.
                          A relative path is under TRIALYARD_OUTPUT_DIR, and `*` stands for any name.
                      tensorboard:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^\.?([^:$.]\.?)*$
                        description: A folder with TensorBoard's event files, at any depth.
                    x-kubernetes-validations:
                    - rule: has(self.file) != has(self.tensorboard)
                      message: takes one of file and tensorboard
                    description: Reads reports from a file or a folder as it grows, and not from the log. A sidecar
                      does that.
                  constraints:
                    type: array
                    items:
                      type: object
                      properties:
                        metric:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The name under which the program reports it.
                        min:
                          type: number
                          description: The lowest value allowed.
                        max:
                          type: number
                          description: The highest value allowed.
                      required:
                      - metric
                      x-kubernetes-validations:
                      - rule: has(self.min) || has(self.max)
                        message: 'a constraint needs a bound: min, max or both'
                      - rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        message: must not be above max
                        fieldPath: .min
                    maxItems: 8
                    description: Bounds on other metrics. A trial that breaks one is never the best, and one that
                      never reports the metric fails.
                  others:
                    type: array
                    items:
                      type: object
                      properties:
                        metric:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The name under which the program reports it.
                        mode:
                          enum:
                          - max
                          - min
                          type: string
                          description: Whether higher or lower is better.
                      required:
                      - metric
                      - mode
                    maxItems: 3
                    description: Further objectives. status.front lists the trials that nothing beats on all of
                      them.
                required:
                - metric
                - mode
                x-kubernetes-validations:
                - rule: '!has(self.pattern) || ''''.matches(self.pattern) in [true, false]'
                  message: must be a regular expression in RE2 syntax, which has no lookaround and no backreferences
                  fieldPath: .pattern
                - rule: '!has(self.pattern) || self.pattern.contains(''(?P<value>'') || self.pattern.contains(''(?<value>'')'
                  message: must have a group named value, such as loss=(?P<value>[0-9.]+)
                  fieldPath: .pattern
                - rule: '!has(self.others) || self.others.all(a, a.metric != self.metric && self.others.exists_one(b,
                    b.metric == a.metric))'
                  message: must name each metric once, and not the objective's own
                  fieldPath: .others
                description: What to optimise, and how to find it in a trial's log.
              parameters:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      x-kubernetes-validations:
                      - rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_./]*$')
                        message: must be letters, digits, '_', '-', '.' and '/'
                      description: What `${params.NAME}` and the SDK call it.
                    type:
                      enum:
                      - float
                      - int
                      - choice
                      type: string
                      description: A float or an int is drawn from min to max, and a choice from values.
                    min:
                      minimum: -1000000000000000000
                      maximum: 1000000000000000000
                      description: The lowest value, included.
                      type: number
                    max:
                      minimum: -1000000000000000000
                      maximum: 1000000000000000000
                      description: The highest value, included.
                      type: number
                    log:
                      type: boolean
                      default: false
                      description: Draws evenly over the orders of magnitude. min must be above 0.
                    step:
                      exclusiveMinimum: true
                      description: Allows only min, min + step, and so on. Grid search needs it for a float.
                      type: number
                      minimum: 0
                    normal:
                      type: object
                      properties:
                        mean:
                          minimum: -1000000000000000000
                          maximum: 1000000000000000000
                          description: The likeliest value, between min and max.
                          type: number
                        stddev:
                          exclusiveMinimum: true
                          maximum: 1000000000000000000
                          description: The standard deviation. With log, in powers of ten.
                          type: number
                          minimum: 0
                      required:
                      - mean
                      - stddev
                      description: 'A prior: draws near its mean more often, and never outside min and max. Grid
                        search ignores it.'
                    values:
                      type: array
                      items:
                        maxLength: 4096
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      maxItems: 1000
                      description: A choice's strings, numbers, booleans, lists, maps or null. If all but null are
                        numbers and one has a fraction, all are floats. Otherwise 1.0 is stored as 1; quote it to
                        keep it.
                    mutable:
                      type: boolean
                      default: true
                      description: Whether PBT may change it. Set it to false for what shapes the model, such as
                        its layers.
                    when:
                      type: object
                      properties:
                        parameter:
                          type: string
                          maxLength: 63
                          x-kubernetes-validations:
                          - rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_./]*$')
                            message: must be letters, digits, '_', '-', '.' and '/'
                          description: A choice, an int or a float with a step. If it has a `when` itself, it must
                            be listed earlier.
                        values:
                          type: array
                          items:
                            maxLength: 4096
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          minItems: 1
                          maxItems: 1000
                          description: The values of that parameter under which this one is active.
                      required:
                      - parameter
                      - values
                      description: Makes it active only under some values of another parameter.
                  required:
                  - name
                  - type
                  x-kubernetes-validations:
                  - rule: self.type == 'choice' || (has(self.min) && has(self.max))
                    message: a float or int parameter needs min and max
                  - rule: (self.type == 'choice') == has(dyn(self).values)
                    message: a choice parameter needs values, and no other type takes them
                  - rule: self.type != 'choice' || !(has(self.min) || has(self.max) || has(self.step) || self.log)
                    message: a choice parameter takes no min, max, step or log
                  - rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                    message: must not be above max
                    fieldPath: .min
                  - rule: '!self.log || !has(self.min) || self.min > 0.0'
                    message: must be above 0 in a log range
                    fieldPath: .min
                  - rule: self.type != 'choice' || !has(self.normal)
                    message: is only for a float or int parameter
                    fieldPath: .normal
                  - rule: '!has(self.normal) || !has(self.min) || !has(self.max) || (self.normal.mean >= self.min
                      && self.normal.mean <= self.max)'
                    message: must lie between min and max
                    fieldPath: .normal.mean
                  - rule: self.type != 'int' || !has(self.min) || (self.min >= -9007199254740991.0 && self.min <=
                      9007199254740991.0 && self.min == double(int(self.min)))
                    message: must be a whole number below 2^53 for an int parameter
                    fieldPath: .min
                  - rule: self.type != 'int' || !has(self.max) || (self.max >= -9007199254740991.0 && self.max <=
                      9007199254740991.0 && self.max == double(int(self.max)))
                    message: must be a whole number below 2^53 for an int parameter
                    fieldPath: .max
                  - rule: self.type != 'int' || !has(self.step) || (self.step >= -9007199254740991.0 && self.step
                      <= 9007199254740991.0 && self.step == double(int(self.step)))
                    message: must be a whole number below 2^53 for an int parameter
                    fieldPath: .step
                minItems: 1
                maxItems: 256
                description: The space to search.
              search:
                type: object
                properties:
                  algorithm:
                    enum:
                    - auto
                    - random
                    - sobol
                    - grid
                    - tpe
                    - cmaes
                    type: string
                    default: random
                    description: auto chooses what to try and how long to train it, and takes no scheduler. random
                      draws independently, sobol spreads its draws evenly, grid tries every point in order, and
                      tpe and cmaes learn from earlier trials.
                  seed:
                    type: integer
                    maximum: 9007199254740991
                    minimum: 0
                    description: The same seed draws the same parameters. By default it comes from the job's UID.
                  startWith:
                    type: array
                    items:
                      type: object
                      additionalProperties:
                        maxLength: 4096
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxProperties: 256
                    maxItems: 1000
                    description: Points to try first. A parameter that a point leaves out is drawn. One that is
                      appended later runs next, on top of maxTrials, and reopens a finished job.
                  exclude:
                    type: array
                    items:
                      type: object
                      additionalProperties:
                        maxLength: 4096
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxProperties: 256
                    maxItems: 1000
                    description: 'Partial points that are never drawn, such as `{optimizer: sgd, batch: 8}`.'
                  learnFrom:
                    type: array
                    items:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    maxItems: 8
                    description: Earlier jobs of this namespace, whose trials inform the search and are not run
                      again. It can be changed until they have been read.
                x-kubernetes-validations:
                - rule: dyn(self).?startWith.orValue([]) in [dyn(oldSelf).?startWith.orValue([])] || size(dyn(self).?startWith.orValue([]))
                    > size(dyn(oldSelf).?startWith.orValue([])) && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(a, [0, 1,
                    2, 3, 4, 5, 6, 7, 8, 9].all(b, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(c, [100 * a + 10 * b + c].all(i,
                    i >= size(dyn(oldSelf).?startWith.orValue([])) || dyn(self).?startWith.orValue([])[i] in [dyn(oldSelf).?startWith.orValue([])[i]]))))
                  message: 'can only grow: keep the entries that it has, and append new ones'
                  fieldPath: .startWith
                  reason: FieldValueForbidden
                - rule: dyn(self).?algorithm in [dyn(oldSelf).?algorithm]
                  message: cannot be changed (only startWith, learnFrom can); delete it and apply it again
                  fieldPath: .algorithm
                  reason: FieldValueForbidden
                - rule: dyn(self).?seed in [dyn(oldSelf).?seed]
                  message: cannot be changed (only startWith, learnFrom can); delete it and apply it again
                  fieldPath: .seed
                  reason: FieldValueForbidden
                - rule: dyn(self).?exclude in [dyn(oldSelf).?exclude]
                  message: cannot be changed (only startWith, learnFrom can); delete it and apply it again
                  fieldPath: .exclude
                  reason: FieldValueForbidden
                default: {}
                description: How parameters are drawn.
              scheduler:
                type: object
                properties:
                  asha:
                    type: object
                    properties:
                      graceSteps:
                        minimum: 0.001
                        maximum: 1000000000
                        default: 1
                        description: 'The first rung: no trial is stopped before this step.'
                        type: number
                      reductionFactor:
                        type: integer
                        maximum: 1000
                        minimum: 2
                        default: 3
                        description: One trial in this many passes a rung, and each rung is this many times further
                          than the last.
                      promotion:
                        type: boolean
                        default: false
                        description: Pauses every trial at each rung and resumes the best, instead of deciding on
                          arrival. Needs storage.
                    description: 'Asynchronous successive halving: only the best at each rung go on. Needs maxSteps.'
                  median:
                    type: object
                    properties:
                      graceSteps:
                        minimum: 0.001
                        maximum: 1000000000
                        default: 3
                        description: No trial is stopped before this step.
                        type: number
                      minTrials:
                        type: integer
                        maximum: 20000
                        minimum: 1
                        default: 5
                        description: How many trials must have reached a step before one is stopped there.
                    description: Stops a trial that does worse than the median of the others.
                  pbt:
                    type: object
                    properties:
                      interval:
                        minimum: 0.001
                        maximum: 1000000000
                        default: 4
                        description: The steps between two comparisons of a member with the rest.
                        type: number
                      quantile:
                        type: number
                        maximum: 0.5
                        exclusiveMinimum: true
                        default: 0.25
                        description: The share of the population at the bottom that is replaced, and at the top
                          that donates.
                        minimum: 0
                      resampleProbability:
                        type: number
                        maximum: 1
                        minimum: 0
                        default: 0.25
                        description: The chance that a parameter is drawn again, instead of moved a little.
                      synchronous:
                        type: boolean
                        default: false
                        description: Compares members only once all have reached the interval.
                    description: 'Population based training: weak members go on from the checkpoints of strong ones,
                      with changed parameters. Needs maxSteps and storage.'
                x-kubernetes-validations:
                - rule: size(dyn(self)) <= 1
                  message: takes at most one of asha, median and pbt
                default: {}
                description: The rule that stops, pauses or replaces weak trials. Without one, every trial runs
                  to its end.
              maxTrials:
                type: integer
                maximum: 20000
                minimum: 1
                description: How many trials to run; under PBT, the population. Required except with grid search,
                  maxTotalSteps, or auto and a timeout. Raising it reopens a finished job.
              maxSteps:
                type: integer
                maximum: 1000000000
                minimum: 1
                description: The steps of a full trial. One that reports a later step is stopped.
              maxTotalSteps:
                type: integer
                maximum: 1000000000
                minimum: 1
                description: A budget of steps for all of the search's trials together. Part of it is kept to carry
                  the leader to maxSteps. Raising it reopens a finished job.
              confirm:
                type: object
                properties:
                  top:
                    type: integer
                    maximum: 20
                    minimum: 1
                    default: 3
                    description: How many of the best points run again.
                  seeds:
                    type: integer
                    maximum: 50
                    minimum: 1
                    default: 5
                    description: How many times each does. The seeds are new, and the same for every point.
                description: Runs the best points again at the end, under new seeds, and the best mean wins. These
                  trials come on top of maxTrials and maxTotalSteps.
              parallelism:
                type: integer
                maximum: 20000
                minimum: 1
                description: The most trials to run at once. By default 4 with auto and cmaes, else as many as fit.
                  Required with tpe.
              placement:
                type: object
                properties:
                  strategy:
                    enum:
                    - Spread
                    - Pack
                    - StrictSpread
                    - SPREAD
                    - PACK
                    - STRICT_SPREAD
                    type: string
                    description: Spread evens trials out over the domains, Pack fills one after another, and StrictSpread
                      allows one trial in each. By default a trial with GPUs takes the tightest fit, and others
                      spread over the nodes that have no GPUs.
                  topologyKey:
                    type: string
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    default: kubernetes.io/hostname
                    description: The node label whose values are the domains.
                  together:
                    type: boolean
                    default: false
                    description: Starts nothing until `parallelism` trials, or else all, fit at once.
                default: {}
                description: How the job's trials lie among each other.
              warmPods:
                type: object
                properties:
                  idleTimeout:
                    type: string
                    maxLength: 64
                    x-kubernetes-validations:
                    - rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                      message: must be a duration such as 90s, 10m, 1h30m or 7d
                    default: 30s
                    description: How long a pod waits for the job's next trial. It yields at once to any waiting
                      trial.
                  reserve:
                    type: integer
                    maximum: 20000
                    minimum: 0
                    default: 0
                    description: How many pods outlast the timeout.
                default: {}
                description: How the pods of finished SDK trials are kept for the next ones.
              maxFailedTrials:
                type: integer
                maximum: 20000
                minimum: 0
                description: More failed trials than this fail the job. Without it, the job fails if its first five
                  trials to end all failed.
              timeout:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                  message: must be a duration such as 90s, 10m, 1h30m or 7d
                description: A budget of time, such as `12h`, from the job's start or its last resuming or reopening.
                  Running trials are then stopped, and the job succeeds if it has a best trial. Raising it reopens
                  the job.
              ttlAfterFinished:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: self.matches(r'^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d)){1,4}$')
                  message: must be a duration such as 90s, 10m, 1h30m or 7d
                description: Deletes the job this long after it has ended.
              suspend:
                type: boolean
                default: false
                description: While true, trials save, give up their pods and wait.
              stop:
                type: boolean
                description: 'Ends the job now, with the best that it has: trials save and stop. Unsetting it reopens
                  the job.'
              retry:
                type: array
                items:
                  type: object
                  properties:
                    trials:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      maxItems: 1000
                      description: The names of failed trials. Without it, all that have failed by then.
                    memory:
                      minimum: 0
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      description: The memory that each of their pods gets, service pods apart.
                      x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      maxItems: 0
                      minProperties: 1
                      maxProperties: 0
                      not:
                        enum:
                        - true
                        - false
                maxItems: 1000
                description: Append an entry, such as `{}`, to run failed trials again. That reopens a finished
                  job.
              rerun:
                type: object
                properties:
                  trial:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: The trial that this job repeats.
                  seed:
                    type: integer
                    maximum: 9007199254740991
                    minimum: 0
                    description: Its TRIALYARD_SEED.
                  checkpoint:
                    type: object
                    properties:
                      path:
                        type: string
                        maxLength: 2048
                        pattern: ^[a-z][a-z0-9]*://[^@?]+$|^/.+$
                        description: The folder, as the trial's pods see it, or its URL.
                      step:
                        minimum: 0
                        maximum: 1000000000
                        description: The steps done when it was saved.
                        type: number
                    required:
                    - path
                    - step
                    description: Its checkpoint to go on from. No clean-up removes that while this job exists.
                  savesAtExit:
                    type: boolean
                    default: false
                    description: For a program without the SDK that saves into TRIALYARD_CHECKPOINT_DIR.
                required:
                - trial
                - seed
                description: Makes it the repetition of another job's trial. `trialyard rerun` sets this.
              trialTemplate:
                type: object
                properties:
                  image:
                    type: string
                    maxLength: 2048
                    pattern: ^[!-~]+$
                    description: The container image, passed on unchanged. Required unless every bundle has its
                      own.
                  command:
                    type: array
                    items:
                      type: string
                    maxItems: 4096
                    description: The program, as on a container. `${params.NAME}` is replaced by the parameter's
                      value.
                  args:
                    type: array
                    items:
                      type: string
                    maxItems: 4096
                    description: Its arguments, as on a container. One that names an inactive parameter is left
                      out.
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
                    description: Its environment, as on a container. A variable that names an inactive parameter
                      is left out.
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
                          description: 'Names its pods: their hostnames are NAME-0, NAME-1 and so on. By default
                            `bundle-` and its position.'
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
                          description: GPUs in all, cut into the fewest equal pods of a size that the pool allows.
                            The other amounts are each pod's.
                        gpuMemory:
                          minimum: 0
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          description: 'The least memory that each of a pod''s GPUs has to itself: `10Gi`. Without
                            `gpu`, a pod gets the smallest slice or device with that much. A time slice has none.'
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
                          description: 'Whether its pods only serve the others: they have no rank, and are stopped
                            when the rest have ended.'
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
                      - rule: 'size((has(self.resources) ? self.resources.filter(name, !name.contains(''/'')) :
                          [])) == 0'
                        message: NAME needs a domain, such as example.com/NAME (cpu, memory and gpu are fields of
                          their own)
                        messageExpression: '[(has(self.resources) ? self.resources.filter(name, !name.contains(''/''))
                          : [])].map(found, ''%s needs a domain, such as example.com/%s (cpu, memory and gpu are
                          fields of their own)''.format([found[0], found[0]]))[0]'
                        fieldPath: .resources
                      - rule: 'size((has(self.resources) ? self.resources.filter(name, name.contains(''/'') && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                          || name.contains(''kubernetes.io/''))) : [])) == 0'
                        message: NAME is not the name of an extended resource, such as example.com/license
                        messageExpression: '[(has(self.resources) ? self.resources.filter(name, name.contains(''/'')
                          && (!name.matches(r''^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                          || name.contains(''kubernetes.io/''))) : [])].map(found, ''%s is not the name of an extended
                          resource, such as example.com/license''.format([found[0]]))[0]'
                        fieldPath: .resources
                      - rule: has(dyn(self).cpu) || has(dyn(self).memory) || has(self.gpuTotal) || has(self.size)
                          || has(dyn(self).gpuMemory) || (has(self.devices) && size(self.devices) > 0) || (has(self.gpu)
                          && self.gpu > 0.0) || (has(self.resources) && self.resources.exists(name, self.resources[name]
                          > 0))
                        message: 'the bundle is empty: give it cpu, memory, gpu, gpuTotal, devices, resources or
                          a size'
                      - rule: '!has(self.resources) || !(''nvidia.com/gpu'' in self.resources) || !(has(self.gpuTotal)
                          || (has(self.gpu) && self.gpu > 0.0))'
                        message: nvidia.com/gpu cannot be set together with gpu or gpuTotal; keep one
                        fieldPath: .resources
                      - rule: '!has(dyn(self).gpuMemory) || !((has(self.gpu) && self.gpu == 0.0) || (has(self.resources)
                          && ''nvidia.com/gpu'' in self.resources))'
                        message: 'asks for a GPU, so it cannot be set together with gpu: 0 or with nvidia.com/gpu
                          in resources'
                        fieldPath: .gpuMemory
                      - rule: '!has(self.minCount) || self.minCount <= self.count'
                        message: must not be above count
                        fieldPath: .minCount
                      - rule: '!has(self.gpuTotal) || (!has(self.gpu) && self.count == 1 && !has(self.minCount))'
                        message: decides the pods and their GPUs, so it cannot be set together with gpu, count or
                          minCount
                        fieldPath: .gpuTotal
                    minItems: 1
                    maxItems: 32
                    description: The trial's pods, which start all together or not at all. At most 1,024 pods in
                      all.
                  storage:
                    type: object
                    properties:
                      claimName:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: A PersistentVolumeClaim in the same namespace. A ReadWriteOnce one confines
                          all trials to a node.
                      url:
                        type: string
                        maxLength: 512
                        x-kubernetes-validations:
                        - rule: self.matches(r'^(file:///|[a-z][a-z0-9]*://)[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*(/[^/.@:?#*\[\]\\\s][^/@:?#*\[\]\\\s]*)*/?$')
                          message: must look like s3://bucket/prefix, with no user, password, port, query or wildcard;
                            credentials and the endpoint go into the pod's variables
                        description: In place of claimName, a bucket such as `s3://bucket/prefix`. It needs the
                          SDK, and fsspec's back end in the image. The pods' own credentials are used.
                      mountPath:
                        type: string
                        maxLength: 1024
                        pattern: ^/+[^/:][^:]*$
                        default: /mnt/trialyard
                        description: Where the pods see the volume. With `url`, where they keep what is on its way
                          to or from it.
                      keep:
                        enum:
                        - best
                        - all
                        - none
                        type: string
                        default: best
                        description: 'Whose last checkpoint outlives the job: the best trial''s, every trial''s
                          or nobody''s.'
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
                    description: The folder that is the program's working directory. `trialyard run --code` sets
                      this.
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
                    description: How often to start again after the program's own failure. An eviction or a lost
                      node is free.
                  skipExitCode:
                    type: integer
                    maximum: 255
                    minimum: 1
                    description: A program that exits with this code ends its trial as Stopped, reason Skipped,
                      with no value.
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
                        description: The most that a pod gets. A trial that runs out of this much fails, or spends
                          a retry.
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
                    description: Stops the trial after this much running time, such as `2h`. One that has reported
                      no value fails.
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
                        description: Any fields of a pod's spec. A container named `trial` is merged with the one
                          that runs the program.
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - rule: 'size(dyn(self)) == (has(self.metadata) ? 1 : 0) + (has(self.spec) ? 1 : 0)'
                      message: holds only metadata and spec; volumes, tolerations and the like go under spec
                    description: 'A pod template for all else: volumes, tolerations, sidecars, a service account.'
                    x-kubernetes-preserve-unknown-fields: true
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
                - rule: size(self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c, has(c.name) && c.name
                    == b.name), b.name)) == 0
                  message: the name NAME is used twice
                  messageExpression: '[self.bundles.map(b, has(b.name) && !self.bundles.exists_one(c, has(c.name)
                    && c.name == b.name), b.name)].map(found, ''the name %s is used twice''.format([found[0]]))[0]'
                  fieldPath: .bundles
                - rule: size(self.bundles.map(b, has(b.name) && b.name.matches('^bundle-[1-9]?[0-9]$') && int(b.name.substring(7))
                    < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name), b.name)) == 0
                  message: 'the name NAME is taken: a bundle without a name is called after its position'
                  messageExpression: '[self.bundles.map(b, has(b.name) && b.name.matches(''^bundle-[1-9]?[0-9]$'')
                    && int(b.name.substring(7)) < size(self.bundles) && !has(self.bundles[int(b.name.substring(7))].name),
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
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .image
                  reason: FieldValueForbidden
                - rule: dyn(self).?command in [dyn(oldSelf).?command]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .command
                  reason: FieldValueForbidden
                - rule: dyn(self).?args in [dyn(oldSelf).?args]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .args
                  reason: FieldValueForbidden
                - rule: dyn(self).?passParams in [dyn(oldSelf).?passParams]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .passParams
                  reason: FieldValueForbidden
                - rule: dyn(self).?files in [dyn(oldSelf).?files]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .files
                  reason: FieldValueForbidden
                - rule: dyn(self).?env in [dyn(oldSelf).?env]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .env
                  reason: FieldValueForbidden
                - rule: dyn(self).?strategy in [dyn(oldSelf).?strategy]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .strategy
                  reason: FieldValueForbidden
                - rule: dyn(self).?topologyKey in [dyn(oldSelf).?topologyKey]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .topologyKey
                  reason: FieldValueForbidden
                - rule: dyn(self).?bundles in [dyn(oldSelf).?bundles]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .bundles
                  reason: FieldValueForbidden
                - rule: dyn(self).?storage in [dyn(oldSelf).?storage]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .storage
                  reason: FieldValueForbidden
                - rule: dyn(self).?code in [dyn(oldSelf).?code]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .code
                  reason: FieldValueForbidden
                - rule: dyn(self).?pool in [dyn(oldSelf).?pool]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .pool
                  reason: FieldValueForbidden
                - rule: dyn(self).?retries in [dyn(oldSelf).?retries]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .retries
                  reason: FieldValueForbidden
                - rule: dyn(self).?skipExitCode in [dyn(oldSelf).?skipExitCode]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .skipExitCode
                  reason: FieldValueForbidden
                - rule: dyn(self).?growMemory in [dyn(oldSelf).?growMemory]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .growMemory
                  reason: FieldValueForbidden
                - rule: dyn(self).?podTemplate in [dyn(oldSelf).?podTemplate]
                  message: cannot be changed (only priority, timeout, reportTimeout can); delete it and apply it
                    again
                  fieldPath: .podTemplate
                  reason: FieldValueForbidden
                description: 'What each trial runs: a TrialGroup''s spec without params and stop.'
            required:
            - objective
            - parameters
            - trialTemplate
            x-kubernetes-validations:
            - rule: size([self.parameters.map(p, true, dyn(p.name))].map(names, self.parameters.map(p, names.indexOf(p.name)
                != names.lastIndexOf(p.name), p.name))[0]) == 0
              message: the name NAME is used twice
              messageExpression: '[[self.parameters.map(p, true, dyn(p.name))].map(names, self.parameters.map(p,
                names.indexOf(p.name) != names.lastIndexOf(p.name), p.name))[0]].map(found, ''the name %s is used
                twice''.format([found[0]]))[0]'
              fieldPath: .parameters
            - rule: size([self.parameters.map(p, p.type != 'float' || has(p.step), dyn(p.name))].map(names, self.parameters.map(p,
                has(p.when) && !(p.when.parameter in names), p.when.parameter))[0]) == 0
              message: when.parameter names NAME, but no choice, int or float with a step has that name
              messageExpression: '[[self.parameters.map(p, p.type != ''float'' || has(p.step), dyn(p.name))].map(names,
                self.parameters.map(p, has(p.when) && !(p.when.parameter in names), p.when.parameter))[0]].map(found,
                ''when.parameter names %s, but no choice, int or float with a step has that name''.format([found[0]]))[0]'
              fieldPath: .parameters
            - rule: size([self.parameters.map(p, has(p.when), dyn(p.name))].map(names, self.parameters.map(p, has(p.when)
                && names.indexOf(p.when.parameter) >= names.indexOf(p.name), p.when.parameter))[0]) == 0
              message: NAME has a when itself, so it must come before each parameter whose when names it
              messageExpression: '[[self.parameters.map(p, has(p.when), dyn(p.name))].map(names, self.parameters.map(p,
                has(p.when) && names.indexOf(p.when.parameter) >= names.indexOf(p.name), p.when.parameter))[0]].map(found,
                ''%s has a when itself, so it must come before each parameter whose when names it''.format([found[0]]))[0]'
              fieldPath: .parameters
            - rule: size(self.parameters.map(p, self.search.algorithm == 'grid' && p.type == 'float' && !has(p.step),
                p.name)) == 0
              message: grid search needs a step for the float parameter NAME
              messageExpression: '[self.parameters.map(p, self.search.algorithm == ''grid'' && p.type == ''float''
                && !has(p.step), p.name)].map(found, ''grid search needs a step for the float parameter %s''.format([found[0]]))[0]'
              fieldPath: .parameters
            - rule: 'self.search.algorithm != ''grid'' || has(self.maxTrials) || has(self.maxTotalSteps) || [self.parameters.map(p,
                !has(p.when), has(dyn(p).values) ? double(size(dyn(p).values)) : !has(p.min) || !has(p.max) || p.min
                > p.max || (p.type == ''float'' && !has(p.step)) ? 1.0 : double(int([(p.max - p.min) / p.?step.orValue(1.0),
                20000.0].min())) + 1.0).filter(points, points > 1.0)].all(n, size(n) <= 14 && n[?0].orValue(1.0)
                * n[?1].orValue(1.0) * n[?2].orValue(1.0) * n[?3].orValue(1.0) * n[?4].orValue(1.0) * n[?5].orValue(1.0)
                * n[?6].orValue(1.0) * n[?7].orValue(1.0) * n[?8].orValue(1.0) * n[?9].orValue(1.0) * n[?10].orValue(1.0)
                * n[?11].orValue(1.0) * n[?12].orValue(1.0) * n[?13].orValue(1.0) <= 20000.0)'
              message: the grid has more points than the limit of 20000 trials; make it smaller, or set maxTrials
              fieldPath: .parameters
            - rule: has(self.maxTrials) || has(self.maxTotalSteps) || self.search.algorithm in ['grid', 'auto']
              message: is required, except with grid search or maxTotalSteps
              fieldPath: .maxTrials
            - rule: self.search.algorithm != 'auto' || has(self.maxTrials) || has(self.maxTotalSteps) || has(self.timeout)
              message: 'auto needs a budget: set maxTrials, maxTotalSteps or timeout'
              fieldPath: .search.algorithm
            - rule: self.search.algorithm != 'auto' || size(dyn(self.scheduler)) == 0
              message: cannot be used with search.algorithm auto, which stops and pauses trials itself; remove it
              fieldPath: .scheduler
            - rule: has(self.parallelism) || self.search.algorithm != 'tpe'
              message: is required with tpe, which learns nothing if all trials start at once
              fieldPath: .parallelism
            - rule: has(self.maxSteps) || !(has(self.scheduler.asha) || has(self.scheduler.pbt))
              message: is required with the asha and pbt schedulers
              fieldPath: .maxSteps
            - rule: has(self.trialTemplate.storage) || !(has(self.scheduler.pbt) || (has(self.scheduler.asha) &&
                self.scheduler.asha.promotion))
              message: is required with pbt and with asha promotion, which resume trials from checkpoints
              fieldPath: .trialTemplate.storage
            - rule: '!has(self.maxTotalSteps) || !has(self.maxSteps) || self.maxTotalSteps >= self.maxSteps'
              message: must be at least maxSteps, or no trial could run to its end
              fieldPath: .maxTotalSteps
            - rule: '!has(self.confirm) || !has(self.scheduler.pbt)'
              message: cannot be used with pbt, whose members change their parameters and have no one point to rerun
              fieldPath: .confirm
            - rule: '!has(self.timeout) || self.timeout.matches(''[1-9]'')'
              message: must be longer than 0s
              fieldPath: .timeout
            - rule: oldSelf.hasValue() || !has(dyn(self.search).startWith) || size(dyn(self.search).startWith) *
                size(self.parameters) <= 100000
              message: its points times the job's parameters must be at most 100,000
              fieldPath: .search.startWith
              optionalOldSelf: true
            - rule: dyn(self).?retry.orValue([]) in [dyn(oldSelf).?retry.orValue([])] || size(dyn(self).?retry.orValue([]))
                > size(dyn(oldSelf).?retry.orValue([])) && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(a, [0, 1, 2, 3, 4,
                5, 6, 7, 8, 9].all(b, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(c, [100 * a + 10 * b + c].all(i, i >= size(dyn(oldSelf).?retry.orValue([]))
                || dyn(self).?retry.orValue([])[i] in [dyn(oldSelf).?retry.orValue([])[i]]))))
              message: 'can only grow: keep the entries that it has, and append new ones'
              fieldPath: .retry
              reason: FieldValueForbidden
            - rule: dyn(self).?objective in [dyn(oldSelf).?objective]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .objective
              reason: FieldValueForbidden
            - rule: dyn(self).?parameters in [dyn(oldSelf).?parameters]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .parameters
              reason: FieldValueForbidden
            - rule: dyn(self).?scheduler in [dyn(oldSelf).?scheduler]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .scheduler
              reason: FieldValueForbidden
            - rule: dyn(self).?maxSteps in [dyn(oldSelf).?maxSteps]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .maxSteps
              reason: FieldValueForbidden
            - rule: dyn(self).?confirm in [dyn(oldSelf).?confirm]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .confirm
              reason: FieldValueForbidden
            - rule: dyn(self).?placement in [dyn(oldSelf).?placement]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .placement
              reason: FieldValueForbidden
            - rule: dyn(self).?warmPods in [dyn(oldSelf).?warmPods]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .warmPods
              reason: FieldValueForbidden
            - rule: dyn(self).?rerun in [dyn(oldSelf).?rerun]
              message: cannot be changed (only maxTrials, maxTotalSteps, search.learnFrom, parallelism, maxFailedTrials,
                timeout, ttlAfterFinished, suspend, stop, retry, search.startWith, trialTemplate.priority, trialTemplate.timeout,
                trialTemplate.reportTimeout can); delete it and apply it again
              fieldPath: .rerun
              reason: FieldValueForbidden
            description: What to search for, and how.
          status:
            type: object
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Suspended
                - Succeeded
                - Failed
                type: string
                description: Where the job is in its life.
              trials:
                type: object
                properties:
                  pending:
                    type: integer
                    description: Trials that would run now if there were room, whether or not their TrialGroup exists
                      yet.
                  running:
                    type: integer
                    description: Trials all of whose pods have started.
                  paused:
                    type: integer
                    description: Trials that wait for the scheduler or for the job to resume, holding no pod.
                  succeeded:
                    type: integer
                    description: Trials that ran to their end.
                  stopped:
                    type: integer
                    description: Trials that were stopped early, or deleted before their end.
                  failed:
                    type: integer
                    description: Trials that failed with no retry left.
                description: The trials, by phase.
              done:
                type: integer
                description: Trials that have succeeded, stopped or failed.
              total:
                type: integer
                description: 'Trials in all: maxTrials, or fewer where the space has fewer points, and those of
                  `confirm`. Absent while only a budget of steps or time bounds them.'
              totalSteps:
                description: The steps that the search's trials have trained, deleted trials and steps trained twice
                  included.
                type: number
              deleted:
                type: object
                properties:
                  count:
                    type: integer
                    description: How many TrialGroups were deleted.
                  totalSteps:
                    description: The steps that they had trained.
                    type: number
                description: The part of those that no TrialGroup shows any more.
              endedUnder:
                type: object
                properties:
                  trials:
                    type: integer
                    description: The most trials that the spec allowed.
                  totalSteps:
                    type: integer
                    description: Its maxTotalSteps.
                  timeout:
                    type: string
                    description: Its timeout.
                description: What must be raised to reopen the job, where `total` does not tell.
              fitsAtOnce:
                type: integer
                description: How many of these trials the pool could hold, were it free of all trials.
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
                description: Why the pending trials wait.
              note:
                type: string
                description: 'What shapes the run: a population that takes turns, a claim that holds it to one node.'
              best:
                type: object
                properties:
                  trial:
                    type: string
                    description: The TrialGroup's name.
                  value:
                    type: number
                    description: Its objective.
                  step:
                    description: The step of that value.
                    type: number
                  params:
                    type: object
                    additionalProperties:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: Its parameters at that step.
                  metrics:
                    type: object
                    additionalProperties:
                      type: number
                    description: Its other metrics at that step.
                  checkpoint:
                    type: object
                    properties:
                      path:
                        type: string
                        description: The folder, as the trial's pods see it, or its URL.
                      step:
                        description: The steps done when it was saved.
                        type: number
                    description: Its checkpoint of that step, where it saved one and storage.keep keeps it.
                  reason:
                    type: string
                    description: 'In `top`: why the trial ended.'
                  confirmed:
                    type: object
                    properties:
                      mean:
                        type: number
                        description: The mean of the objective over the seeds.
                      stddev:
                        type: number
                        description: Their sample standard deviation. Absent for one seed.
                      seeds:
                        type: integer
                        description: How many seeds the mean is of.
                      failed:
                        type: integer
                        description: Under how many more the point failed, was not finite or broke a constraint.
                    description: How its point did under the seeds of `confirm`.
                description: The best trial so far. One that ran to its end goes before any other, and one whose
                  program failed does not count.
              top:
                type: array
                items:
                  type: object
                  properties:
                    trial:
                      type: string
                      description: The TrialGroup's name.
                    value:
                      type: number
                      description: Its objective.
                    step:
                      description: The step of that value.
                      type: number
                    params:
                      type: object
                      additionalProperties:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      description: Its parameters at that step.
                    metrics:
                      type: object
                      additionalProperties:
                        type: number
                      description: Its other metrics at that step.
                    checkpoint:
                      type: object
                      properties:
                        path:
                          type: string
                          description: The folder, as the trial's pods see it, or its URL.
                        step:
                          description: The steps done when it was saved.
                          type: number
                      description: Its checkpoint of that step, where it saved one and storage.keep keeps it.
                    reason:
                      type: string
                      description: 'In `top`: why the trial ended.'
                    confirmed:
                      type: object
                      properties:
                        mean:
                          type: number
                          description: The mean of the objective over the seeds.
                        stddev:
                          type: number
                          description: Their sample standard deviation. Absent for one seed.
                        seeds:
                          type: integer
                          description: How many seeds the mean is of.
                        failed:
                          type: integer
                          description: Under how many more the point failed, was not finite or broke a constraint.
                      description: How its point did under the seeds of `confirm`.
                description: 'The best trials that have ended: up to five, or confirm.top if that is more.'
              front:
                type: array
                items:
                  type: object
                  properties:
                    trial:
                      type: string
                      description: The TrialGroup's name.
                    params:
                      type: object
                      additionalProperties:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      description: Its parameters.
                    values:
                      type: object
                      additionalProperties:
                        type: number
                      description: The objective and each of objective.others, by metric.
                    step:
                      description: The step of those values.
                      type: number
                    metrics:
                      type: object
                      additionalProperties:
                        type: number
                      description: The metrics of objective.constraints.
                    checkpoint:
                      type: object
                      properties:
                        path:
                          type: string
                          description: The folder, as the trial's pods see it, or its URL.
                        step:
                          description: The steps done when it was saved.
                          type: number
                      description: Its checkpoint of that step, where it saved one and storage.keep keeps it.
                    reason:
                      type: string
                      description: Why the trial ended.
                description: 'With objective.others: up to 32 trials that nothing beats on all objectives, the best
                  first.'
              confirmation:
                type: object
                properties:
                  reason:
                    type: string
                    description: Why the search ended. Absent while a reopened job searches again.
                  message:
                    type: string
                    description: The reason in full.
                  points:
                    type: array
                    items:
                      type: object
                      properties:
                        trial:
                          type: string
                          description: The TrialGroup's name.
                        value:
                          type: number
                          description: Its objective.
                        step:
                          description: The step of that value.
                          type: number
                        params:
                          type: object
                          additionalProperties:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          description: Its parameters at that step.
                        metrics:
                          type: object
                          additionalProperties:
                            type: number
                          description: Its other metrics at that step.
                        checkpoint:
                          type: object
                          properties:
                            path:
                              type: string
                              description: The folder, as the trial's pods see it, or its URL.
                            step:
                              description: The steps done when it was saved.
                              type: number
                          description: Its checkpoint of that step, where it saved one and storage.keep keeps it.
                        reason:
                          type: string
                          description: 'In `top`: why the trial ended.'
                        confirmed:
                          type: object
                          properties:
                            mean:
                              type: number
                              description: The mean of the objective over the seeds.
                            stddev:
                              type: number
                              description: Their sample standard deviation. Absent for one seed.
                            seeds:
                              type: integer
                              description: How many seeds the mean is of.
                            failed:
                              type: integer
                              description: Under how many more the point failed, was not finite or broke a constraint.
                          description: How its point did under the seeds of `confirm`.
                        memory:
                          type: object
                          additionalProperties:
                            type: string
                          description: By bundle, the memory that the trial had been given. Its reruns get the same.
                        reruns:
                          type: array
                          items:
                            type: object
                            properties:
                              seed:
                                type: integer
                                description: Which of the seeds it had, from 0.
                              value:
                                type: number
                                description: Its objective, if it ran to its end and kept the constraints.
                              failed:
                                type: boolean
                                description: Whether it counts against the point. With neither this nor a value,
                                  the seed counts for no point.
                          description: The reruns of this trial's point that have ended.
                    description: The points that run again. The trials of the first are numbered from 20000, of
                      the next from 20100.
                description: What `confirm` runs again, and how that has gone.
              learned:
                type: object
                properties:
                  jobs:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The job's name.
                        trials:
                          type: integer
                          description: How many of its trials were learned from.
                        best:
                          type: object
                          properties:
                            trial:
                              type: string
                              description: The TrialGroup's name.
                            value:
                              type: number
                              description: Its objective.
                            step:
                              description: The step of that value.
                              type: number
                            params:
                              type: object
                              additionalProperties:
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              description: Its parameters at that step.
                            metrics:
                              type: object
                              additionalProperties:
                                type: number
                              description: Its other metrics at that step.
                            checkpoint:
                              type: object
                              properties:
                                path:
                                  type: string
                                  description: The folder, as the trial's pods see it, or its URL.
                                step:
                                  description: The steps done when it was saved.
                                  type: number
                              description: Its checkpoint of that step, where it saved one and storage.keep keeps
                                it.
                            reason:
                              type: string
                              description: 'In `top`: why the trial ended.'
                            confirmed:
                              type: object
                              properties:
                                mean:
                                  type: number
                                  description: The mean of the objective over the seeds.
                                stddev:
                                  type: number
                                  description: Their sample standard deviation. Absent for one seed.
                                seeds:
                                  type: integer
                                  description: How many seeds the mean is of.
                                failed:
                                  type: integer
                                  description: Under how many more the point failed, was not finite or broke a constraint.
                              description: How its point did under the seeds of `confirm`.
                          description: The best of them that keeps this job's constraints.
                    description: The jobs of search.learnFrom, as they were when they were read.
                  trials:
                    type: string
                    description: Their trials, as JSON, compressed with zlib, in base64.
                description: What was read of the jobs in search.learnFrom. It outlives them.
              succeededIndexes:
                type: string
                description: The numbers of the trials that succeeded, such as `0,3-5`.
              stoppedIndexes:
                type: string
                description: The numbers of those that were stopped.
              failedIndexes:
                type: string
                description: The numbers of those that failed.
              paramsRead:
                type: array
                items:
                  type: string
                description: The parameters that trials have read through the SDK.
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
                description: What its pods have held, warm ones and those of deleted trials too.
              drawn:
                type: integer
                description: Every trial numbered below this has been started, and is never drawn again.
              startingPoints:
                type: integer
                description: How many points search.startWith had when the job began.
              added:
                type: array
                items:
                  type: integer
                description: The numbers of the trials of the points that were appended since.
              retried:
                type: integer
                description: How many entries of spec.retry have been carried out.
              forgone:
                type: integer
                description: 'Trials that are left out: the job had ended early, and was reopened for a retry or
                  a new point.'
              swept:
                type: boolean
                description: Whether the checkpoints that storage.keep does not name were removed after the job
                  ended.
              lastSweep:
                type: object
                properties:
                  time:
                    type: string
                    description: When the job had ended.
                  keptTrials:
                    type: array
                    items:
                      type: integer
                    description: The numbers of the trials that kept a checkpoint.
                description: 'Of a reopened job: which checkpoints were left after it last ended.'
              startTime:
                type: string
                description: When the job started, or was last resumed or reopened. Its timeout counts from here.
              completionTime:
                type: string
                description: When it ended.
              earlierRuns:
                type: array
                items:
                  type: object
                  properties:
                    startTime:
                      type: string
                      description: When the job started, or was resumed or reopened.
                    completionTime:
                      type: string
                      description: When it then ended or was suspended.
                description: The times that it ran before it was resumed or reopened.
              timeoutSpent:
                type: number
                description: The seconds of its timeout that were spent before that was raised.
              id:
                type: string
                description: 'What its trials'' names, its seed and its folder come from: its first UID, also after
                  a restore.'
              observedUid:
                type: string
                description: The UID of the object that this status was written for.
              observedGeneration:
                type: integer
                description: The generation of the spec that this status answers.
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
                description: Complete, Failed and Suspended, as on a batch Job; and warnings about the result.
            description: What has happened, written by the operator.
            x-kubernetes-map-type: atomic
