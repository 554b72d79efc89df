"""The kinds of rule, a file each. A kind turns a rule and its facts into a Finding."""
