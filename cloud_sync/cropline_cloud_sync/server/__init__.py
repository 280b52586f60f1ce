"""The server: stores what stations send, shows it, retrains, and rolls models out."""
