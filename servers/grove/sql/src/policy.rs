//! What the operator chooses.

/// How much of SQL is admitted. Both sets are equally safe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rules {
    /// One `SELECT` with no comment, no `UNION` and at most two levels of parentheses.
    #[default]
    Strict,
    /// Also `WITH … SELECT`, `UNION`, comments and deep nesting.
    Relaxed,
}

/// What no query may read. Names are matched as SQLite does, without regard to ASCII case.
#[derive(Clone, Debug)]
pub struct Protection {
    /// Tables and views that are closed, with everything that is built on them.
    pub tables: Vec<String>,
    /// Columns, of any table, whose values never come back.
    pub columns: Vec<String>,
}

impl Default for Protection {
    /// Grove's credentials and key material.
    fn default() -> Self {
        let tables = [
            "auth_codes",
            "auth_tokens",
            "ba_account",
            "ba_passkey",
            "ba_session",
            "ba_two_factor",
            "ba_verification",
            "device_codes",
            "email_verifications",
            "magic_codes",
            "oauth_states",
            "refresh_tokens",
            "sessions",
            "tenant_secrets",
            "user_sessions",
        ];
        let columns = ["client_secret_hash", "encrypted_dek"];
        Self {
            tables: tables.map(String::from).into(),
            columns: columns.map(String::from).into(),
        }
    }
}
