"""A first policy and its tests, fitted to real results."""
