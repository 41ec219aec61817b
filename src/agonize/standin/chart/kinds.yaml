# The custom kinds. A schema names only what has a default or a fixed set of values; all else is kept as given.
GameServer:
  group: agones.dev
  spec:
    required: [template]
    properties:
      scheduling: &scheduling {type: string, enum: [Packed, Distributed], default: Packed}
      template: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
      eviction:
        type: object
        default: {}
        properties:
          safe: {type: string, enum: [Always, OnUpgrade, Never], default: Never}
      health:
        type: object
        default: {}
        properties:
          disabled: {type: boolean, default: false}
          initialDelaySeconds: {type: integer, minimum: 0, default: 5}
          periodSeconds: {type: integer, minimum: 1, default: 5}
          failureThreshold: {type: integer, minimum: 1, default: 3}
      ports:
        type: array
        default: []
        items:
          <<: *anything
          properties:
            name: {type: string, default: ""}
            range: {type: string, default: default}
            portPolicy: {type: string, enum: [Dynamic, Static, Passthrough, None], default: Dynamic}
            protocol: {type: string, enum: [UDP, TCP, TCPUDP], default: UDP}
GameServerSet:
  group: agones.dev
  subresources: &scalable
    status: {}
    scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
  spec:
    required: [template]
    properties: &replicated
      replicas: {type: integer, minimum: 0, default: 0}
      scheduling: *scheduling
      template: *anything
Fleet:
  group: agones.dev
  subresources: *scalable
  spec:
    required: [template]
    properties:
      <<: *replicated
      strategy:
        type: object
        default: {}
        properties:
          type: {type: string, enum: [RollingUpdate, Recreate], default: RollingUpdate}
          rollingUpdate:
            type: object
            default: {}
            properties:
              maxSurge: &limit {x-kubernetes-int-or-string: true, pattern: "^[0-9]+%$", default: 25%}
              maxUnavailable: *limit
FleetAutoscaler:
  group: autoscaling.agones.dev
  subresources:
    status: {}
  spec:
    required: [fleetName, policy]
    properties:
      fleetName: {type: string}
      policy:
        <<: *anything
        required: [type]
        properties:
          type: {type: string, enum: [Buffer, Counter, List, Webhook]}
      sync:
        type: object
        default: {}
        properties:
          type: {type: string, enum: [FixedInterval], default: FixedInterval}
          fixedInterval:
            type: object
            default: {}
            properties:
              seconds: {type: integer, minimum: 1, default: 30}
