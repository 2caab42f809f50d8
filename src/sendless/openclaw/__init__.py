"""An agent's whole OpenClaw config: the operator's settings under the kit's policy."""
