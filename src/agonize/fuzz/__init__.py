"""`agonize fuzz`: draws programs, runs them as trials, and writes a test and a report for each fault."""
