use clap::Subcommand;
use rota_api::Result;
use serde_json::json;

use crate::cli::show::plain;
use crate::cli::{Report, Session};
use crate::daemon::launch::Launcher;
use crate::daemon::service::UserService;

/// Have systemd or launchd start rota after a reboot or a crash
#[derive(Subcommand)]
#[command(after_help = "Examples:\n  rota service install\n  rota service uninstall")]
pub enum Service {
    /// Install it for this user and home with your current variables, and start it
    #[command(after_help = "Examples:\n  rota service install")]
    Install,
    /// Stop it and remove it. Plans and history stay
    #[command(after_help = "Examples:\n  rota service uninstall")]
    Uninstall,
}

pub async fn install(session: &Session) -> Result<Report> {
    let host = &session.host;
    let service = UserService::available(host)?;
    let launcher = Launcher::take(host).await?;
    let variables = service.install().await?;
    launcher.stop().await?;
    let problems = Vec::from_iter(service.start_at_boot().await);
    if let Err(error) = launcher.start_service(&service).await {
        // The plans must not go unattended because of this.
        _ = launcher.start().await;
        return Err(error);
    }

    let (manager, name, path) = (service.manager(), &service.name, service.path.to_string_lossy());
    let mut text =
        plain(format_args!("Installed and started the {manager} service {name}: {path}"));
    if !variables.is_empty() {
        let (names, script) = (variables.join(", "), host.home.service_script());
        text.line(format!("Saved {names} in {}, which only you can read.", script.display()));
    }
    let reply = json!({"manager": manager, "name": name, "path": path, "variables": variables,
                       "warnings": problems});
    Ok(Report::new(&reply, text).warnings(&problems))
}

pub async fn uninstall(session: &Session) -> Result<Report> {
    let Some(service) = UserService::installed(&session.host) else {
        return Ok(Report::new(&json!({"removed": false}), "This home has no service."));
    };
    let launcher = Launcher::take(&session.host).await?;
    service.uninstall().await?;
    launcher.stop().await?;
    let text =
        "Removed the service and stopped the daemon. `rota start` runs it until the next reboot.";
    Ok(Report::new(&json!({"removed": true}), text))
}
