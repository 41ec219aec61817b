"""JUnit XML, as pytest, Surefire, the tools for Go and agonize itself write it."""
