use axum::http::StatusCode;
use rota_api::ops::{CreateToken, ListTokens, RevokeToken};
use rota_core::plan::Permission;
use rota_core::token::Scope;
use serde_json::json;

use super::arguments::{Arguments, choice};
use crate::http::route::Route;
use crate::http::route::Verb::{Delete, Get, Post};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Post, "/v1/tokens", "create_token", create)
            .about("Make a token that is no stronger than the caller's. It is shown only here")
            .status(StatusCode::CREATED)
            .example(r#"{"name": "ci", "scopes": ["plans.read"], "max_permission": "read-only"}"#),
        Route::new(Get, "/v1/tokens", "list_tokens", |_| ListTokens {}).about("List tokens"),
        Route::new(Delete, "/v1/tokens/{id}", "revoke_token", |it| RevokeToken { token: it.id() })
            .about("Revoke a token that is no stronger than the caller's"),
    ]
}

fn create(given: &mut Arguments) -> CreateToken {
    let name = given.required_word("name", "One line, which no other token has");
    let scopes = given.required("scopes", scopes).unwrap_or_default();
    let about = "The strongest plan within its reach; `ask` by default";
    let max_permission = given.one_of("max_permission", about, Permission::ALL);
    CreateToken { name, scopes, max_permission: max_permission.unwrap_or(Permission::Ask) }
}

fn scopes(given: &mut Arguments, name: &'static str) -> Option<Vec<Scope>> {
    let schema = || json!({"type": "array", "minItems": 1, "items": choice(Scope::ALL)});
    given.note(name, "What it may do", schema);
    let scopes: Result<_, String> = given.fields.list(name)?.iter().map(|it| it.parse()).collect();
    scopes.map_err(|fault| given.fields.refuse(name, format!("each {fault}"))).ok()
}
