apiVersion: v2
name: standin
description: A test double for Agones. A result on it says nothing about Agones.
version: 0.1.0
appVersion: "1.60.0" # the release whose documented behaviour it follows
annotations:
  # Which of the optional capabilities it has. Its feature gates say the rest.
  agonize.dev/capabilities: allocator
