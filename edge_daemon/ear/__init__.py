"""All that touches samples. docs/ear.md lists these files in reading order."""
