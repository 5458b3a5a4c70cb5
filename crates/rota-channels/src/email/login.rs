//! Logging in to a mail server, with a password or with an OAuth token.

use std::collections::BTreeMap;

use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS, Mechanism};
use rota_core::ports::SendFault;
use rota_exec::{Program, run_program};

use crate::check;
use crate::explanation::explained;
use crate::post::TIME_LIMIT;

pub(super) struct Login {
    pub username: String,
    pub proof: Proof,
}

pub(super) enum Proof {
    Password(String),
    /// It runs for each mail, since only it knows when its token expires.
    TokenCommand(Program),
}

impl Proof {
    pub fn token_command(text: &str, env: BTreeMap<String, String>) -> Self {
        let args = vec!["-c".into(), text.into()];
        Self::TokenCommand(Program { command: "/bin/sh".into(), args, env, dir: None })
    }
}

impl Login {
    /// The password, or a fresh token.
    pub async fn secret(&self) -> Result<String, SendFault> {
        match &self.proof {
            Proof::Password(password) => Ok(password.clone()),
            // The command may only lack a network, or a login that the user can yet make.
            Proof::TokenCommand(program) => token(program).await.map_err(SendFault::passing),
        }
    }

    pub fn credentials(&self, secret: &str) -> Credentials {
        Credentials::new(self.username.clone(), secret.into())
    }

    pub fn mechanisms(&self) -> Vec<Mechanism> {
        match self.proof {
            Proof::Password(_) => DEFAULT_MECHANISMS.into(),
            Proof::TokenCommand(_) => vec![Mechanism::Xoauth2],
        }
    }
}

async fn token(program: &Program) -> Result<String, String> {
    let finished = run_program(program, TIME_LIMIT).await;
    let finished = finished.map_err(|fault| format!("token_command failed: {}", fault.0))?;
    let token = finished.stdout.trim();
    if finished.code != Some(0) {
        let message = "token_command failed; try it in a terminal".into();
        return Err(explained(message, &finished.stderr, &[token.into()]));
    }
    check::token("token_command", token).map_err(|_| "token_command must print only a token".into())
}
