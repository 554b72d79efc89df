"""A passing verdict as a signed in-toto statement: making it, storing it and verifying it."""
