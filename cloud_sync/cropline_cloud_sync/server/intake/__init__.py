"""From stations' messages to rows and files."""
