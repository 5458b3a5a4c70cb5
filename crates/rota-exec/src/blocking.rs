//! Runs file operations outside the async threads.

use rota_core::ports::SandboxFault;

pub(crate) async fn blocking<T: Send + 'static, E: From<SandboxFault> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| SandboxFault("a file operation was interrupted".into()))?
}
