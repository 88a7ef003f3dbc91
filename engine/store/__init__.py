"""The workspace: its SQLite schema, writes and queries."""
