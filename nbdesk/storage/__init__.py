"""SQLite: the schema, migrations and all queries."""
