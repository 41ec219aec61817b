"""A reader for each format of test results."""
