"""`agonize compare`: the same workloads on two builds in turn, and which figures differ."""
