"""The site file: its typed model, the one place that reads it, and the layout that follows from it."""
