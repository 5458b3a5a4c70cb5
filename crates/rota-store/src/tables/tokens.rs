use rota_core::access::token::{self, Token};
use rota_core::base::Result;

use crate::sql::{Record, record};
use crate::{Tx, params};

record! { Token: token_id, name, scopes, max_permission, created_at, made_by }

impl Tx {
    pub fn tokens(&mut self) -> Result<Vec<Token>> {
        self.select("tokens ORDER BY name", &[])
    }

    /// The token whose text this is.
    pub fn token_for(&mut self, text: &str) -> Result<Option<Token>> {
        let sql = format!("SELECT {}, hash FROM tokens WHERE token_id = $1", Token::COLUMNS);
        let found: Option<(Token, String)> = self.first(&sql, params![token::id_of(text)])?;
        Ok(found.filter(|(_, hash)| token::matches(text, hash)).map(|(token, _)| token))
    }

    /// Returns false if the name is taken.
    pub fn put_token(&mut self, token: &Token, text: &str) -> Result<bool> {
        let Token { token_id, name, scopes, max_permission, created_at, made_by } = token;
        let added = self.execute(
            "INSERT INTO tokens (token_id, name, scopes, max_permission, created_at, made_by, hash)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (name) DO NOTHING",
            params![token_id, name, scopes, max_permission, created_at, made_by, token::hash(text)],
        )?;
        Ok(added > 0)
    }

    /// Revokes a token, with those that descend from it. Returns whether there was one.
    pub fn revoke_token(&mut self, name_or_id: &str) -> Result<bool> {
        let all = self.tokens()?;
        let ended = token::ended_by_revoking(name_or_id, &all);
        for id in &ended {
            self.execute("DELETE FROM tokens WHERE token_id = $1", params![id])?;
        }
        Ok(!ended.is_empty())
    }
}
