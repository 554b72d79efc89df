"""Closed-form statistics on the standard library: no random numbers, no dependence on row order.

A verifier must get the same answer years later, so any change of result needs a new version.
"""

METHOD_VERSION = 1
