"""The renderer: turns HTML into the text that a person would see, in a process of its own."""
