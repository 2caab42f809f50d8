"""Stand-in gog builds: real Linux programs that keep a keyring and call the stand-in for Google."""

from sendless.lab.gog.builds import stand_in

__all__ = ["stand_in"]
