//! rota's state, on SQLite or PostgreSQL.
