"""Stand-in gog builds: real Linux programs that keep a keyring and call the stand-in for Google."""
