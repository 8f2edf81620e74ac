"""All that touches samples. docs/privacy.md lists these files in reading order."""
