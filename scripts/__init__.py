"""The tools that build the manual."""
