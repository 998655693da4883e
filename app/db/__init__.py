"""Storage: the engine, schema, migrations and vacuum, for SQLite and PostgreSQL."""
