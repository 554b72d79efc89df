"""A verdict, written for people or for machines: a file per format."""
