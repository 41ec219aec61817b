fault: "" # the bug to plant: a name from planted-bugs.yaml
image: agonize.invalid/standin:1
agones:
  featureGates: ""
gameservers:
  namespaces: [default]
  minPort: 7000
  maxPort: 8000
  additionalPortRanges: {}
