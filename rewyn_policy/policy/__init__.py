"""YAML to a checked policy: its layers, their rules, and waivers."""
