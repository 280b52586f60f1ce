"""The station's TOML config: its schema, its cross-checks and its loader."""
