"""Eval results: one row model, held in columns, and a reader for each tool's files."""
