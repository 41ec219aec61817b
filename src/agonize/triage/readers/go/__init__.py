"""The output of `go test` and gotestsum."""
