"""What is written for each finding: a test, a report and the program."""
