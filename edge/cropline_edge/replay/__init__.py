"""Records what a rig's core was told, and tells it again."""
