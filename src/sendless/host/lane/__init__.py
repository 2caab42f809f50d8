"""The lane: holds one token, and maps a few typed operations to fixed gog arguments or read calls."""
