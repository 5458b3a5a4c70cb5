//! Apple's developer tools. The `git` and `python3` in `/usr/bin` only look for the real ones, and
//! to do so they load more of Xcode and write to the user's shared temporary folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// The folder that `xcode-select` chose, and then those that it falls back on.
pub(super) const DEVELOPER_FOLDERS: &[&str] = if cfg!(target_os = "macos") {
    &[
        "/var/db/xcode_select_link",
        "/Applications/Xcode.app/Contents/Developer",
        "/Library/Developer/CommandLineTools",
    ]
} else {
    &[]
};

/// Puts the real tools before `/usr/bin` on `PATH`. Returns the folder that they need to read.
pub(super) fn prefer_real(
    mut folders: impl Iterator<Item = PathBuf>,
    env: &mut BTreeMap<String, String>,
) -> Option<PathBuf> {
    let developer = folders.find(|folder| folder.join("usr/bin/git").exists())?;
    let tools = developer.join("usr/bin").display().to_string();
    let mut path: Vec<_> = env.get("PATH")?.split(':').collect();
    path.insert(path.iter().position(|folder| *folder == "/usr/bin")?, &tools);
    env.insert("PATH".into(), path.join(":"));
    // The compiler among them learns from this where the system's headers are.
    let sdk = Some(developer.join("SDKs/MacOSX.sdk")).filter(|sdk| sdk.exists());
    env.extend(sdk.map(|sdk| ("SDKROOT".into(), sdk.display().to_string())));
    Some(developer)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the programs in `/usr/bin` need is reported in microsoft/mxc#1110.
    #[test]
    fn the_real_tools_come_after_the_users_own_and_before_the_systems() {
        let root = tempfile::tempdir().unwrap();
        let folders = ["absent", "tools"].map(|name| root.path().join(name));
        for inner in ["usr/bin/git", "SDKs/MacOSX.sdk"] {
            std::fs::create_dir_all(folders[1].join(inner)).unwrap();
        }
        let mut env = [("PATH".into(), "/opt/homebrew/bin:/usr/bin:/bin".into())].into();
        let found = prefer_real(folders.clone().into_iter(), &mut env).unwrap();
        assert_eq!(found, folders[1]);
        let found = found.display();
        assert_eq!(env["PATH"], format!("/opt/homebrew/bin:{found}/usr/bin:/usr/bin:/bin"));
        assert_eq!(env["SDKROOT"], format!("{found}/SDKs/MacOSX.sdk"));
    }
}
