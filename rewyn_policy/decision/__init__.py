"""Facts, the kinds of rule, and `decide`: a pure function from a release to a verdict."""
