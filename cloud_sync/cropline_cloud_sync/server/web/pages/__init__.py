"""The dashboard's pages. Their layout is in `../panels`."""
