"""`rego`: a module with conftest's `deny` and `warn`, evaluated by the real OPA.

In Rego a missing field is silently false, so a typo or an absent metric would deny nothing.
Every fact that a module names is therefore looked up here first, and OPA checks the rest
against a schema of the very input that it is given.
"""
