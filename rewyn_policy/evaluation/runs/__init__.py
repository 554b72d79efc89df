"""Running a suite: the plan, each trial, the file that they go into, and the report."""
