from cropline_models.toml_file import read_toml, refusal, require_format, validated

__all__ = ["read_toml", "refusal", "require_format", "validated"]
