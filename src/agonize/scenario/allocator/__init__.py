"""A client for the agones-allocator service, over gRPC and over REST."""
