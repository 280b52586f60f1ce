"""Setting up a machine: each step measures something and writes it into the config."""
