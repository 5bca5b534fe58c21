"""Reading a user's table, with DuckDB."""

from nsbjax.data.tables.table import DataTable, Spelling, open_table

__all__ = ["DataTable", "Spelling", "open_table"]
