"""Clinical tables, as people have them, become outcomes and typed variables."""
