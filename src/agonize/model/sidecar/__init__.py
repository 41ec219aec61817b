"""A sequential specification of the SDK sidecar, and the states that a history leaves possible."""
