"""The station as one of a fleet: its health, samples and previews; commands and new models."""
