"""Reading mail: fetching it, applying the rules to it, and formatting what the agent may see."""
