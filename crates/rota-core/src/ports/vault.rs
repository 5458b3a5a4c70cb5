use crate::base::Result;

/// Where the credentials are kept that the configuration names as `secret:NAME`. No value comes
/// back out this way. Each call may block on a file.
pub trait Vault: Send + Sync {
    fn names(&self) -> Result<Vec<String>>;

    fn set(&self, name: &str, value: &str) -> Result<()>;

    fn remove(&self, name: &str) -> Result<()>;
}
