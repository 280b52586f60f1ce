"""The station around the core: cameras, inference, the other processes and the journal."""
