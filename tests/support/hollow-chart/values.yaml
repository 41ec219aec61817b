agones:
  featureGates: ""
command: [sleep, infinity]
