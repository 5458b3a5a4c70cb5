//! The name by which a cluster knows this home.

use std::{fs, io};

use rota_api::{Code, Error, Result};
use rota_config::home::{self, Home, cannot};
use rota_config::secrets::is_name;
use rota_core::base::random;

/// Made up at first need, and kept in the home beside the files that it stands for. The caller
/// must be the home's daemon, or keep one from starting.
pub fn name(home: &Home) -> Result<String> {
    let path = home.dir().join("node");
    match fs::read_to_string(&path) {
        Ok(text) if is_name(text.trim()) => Ok(text.trim().to_owned()),
        Ok(_) => {
            let rule = "1 to 64 letters, digits, dots, dashes and underscores";
            let message = format!("{} must hold this node's name: {rule}", path.display());
            Err(Error::new(Code::InvalidRequest, message))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
            let name = format!("{}-{}", stem(&host), random::text::<4>());
            home::replace(&path, &format!("{name}\n")).map(|()| name)
        }
        Err(error) => Err(cannot("read", &path)(error)),
    }
}

/// The part of a host's name that is worth showing.
fn stem(host: &str) -> &str {
    let first = host.trim().split('.').next();
    first.filter(|first| is_name(first) && first.len() <= 40).unwrap_or("node")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_keeps_its_name_and_two_homes_differ() {
        let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [one, other] = dirs.each_ref().map(|dir| Home::new(dir.path().to_owned()));
        assert_eq!(name(&one), name(&one));
        assert_ne!(name(&one), name(&other));
        fs::write(one.dir().join("node"), "blue\r\n").unwrap();
        assert_eq!(name(&one).unwrap(), "blue");
        fs::write(one.dir().join("node"), "two words").unwrap();
        assert!(name(&one).unwrap_err().message.contains("must hold this node's name"));
    }
}
