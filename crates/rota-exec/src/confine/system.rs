//! The parts of the system that every job may read.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::recent::RecentSearches;
use crate::shortage::if_present;

#[cfg(target_os = "linux")]
const ROOTS: &[&str] = &[
    "/bin",
    "/etc",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sbin",
    // Runtimes size their heaps and thread pools from these.
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage",
    "/usr",
    // These may be links that lead out of /etc.
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/var/lib/ca-certificates",
];

#[cfg(not(target_os = "linux"))]
const ROOTS: &[&str] = &[
    "/Applications/Xcode.app",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/System/Cryptexes",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/bin",
    "/etc",
    "/etc/resolv.conf",
    "/nix/store",
    "/opt/homebrew/Cellar",
    "/opt/homebrew/etc",
    "/opt/homebrew/lib",
    "/sbin",
    "/usr",
    "/var/db/timezone",
    "/var/select",
];

/// Where settings lie beside keys. A job reads only what any user may, even if it runs as root.
const SETTINGS: &[&str] = &["/etc", "/usr/local/etc", "/opt/homebrew/etc"];

/// Under a root, but holding people's code and data.
const NOT_SYSTEM: &[&str] = &["/usr/src", "/usr/local/src", "/usr/local/var", "/usr/home"];

/// The system's folders, less any of `hidden` that lie within them.
pub(super) fn readable(hidden: Vec<PathBuf>) -> io::Result<Vec<PathBuf>> {
    static RECENT: RecentSearches<Vec<PathBuf>, Vec<PathBuf>> = RecentSearches::new();
    RECENT.get_or(hidden, |hidden| search(hidden.clone()))
}

fn search(mut hidden: Vec<PathBuf>) -> io::Result<Vec<PathBuf>> {
    hidden.extend(existing(NOT_SYSTEM));
    for folder in existing(SETTINGS) {
        find_private(&folder, &mut hidden)?;
    }
    around_each(existing(ROOTS), &hidden)
}

/// All of an image, and of what is mounted in it, but only the usual parts of the kernel's folders.
pub(crate) fn readable_in_container() -> io::Result<Vec<PathBuf>> {
    let hidden = ["/dev", "/proc", "/sys"].map(PathBuf::from);
    let of_kernel = existing(ROOTS).filter(|path| path.starts_with("/sys"));
    Ok(around_each(["/".into()], &hidden)?.into_iter().chain(of_kernel).collect())
}

fn existing(paths: &[&str]) -> impl Iterator<Item = PathBuf> {
    paths.iter().filter_map(|path| fs::canonicalize(path).ok())
}

fn find_private(folder: &Path, private: &mut Vec<PathBuf>) -> io::Result<()> {
    const OTHERS_READ: u32 = 0o004;
    for entry in entries(folder)? {
        match entry.metadata() {
            Ok(metadata) if metadata.permissions().mode() & OTHERS_READ != 0 => {
                if metadata.is_dir() {
                    find_private(&entry.path(), private)?;
                }
            }
            _ => private.push(entry.path()),
        }
    }
    Ok(())
}

/// The largest parts of `paths` that contain nothing hidden.
fn around_each(
    paths: impl IntoIterator<Item = PathBuf>,
    hidden: &[PathBuf],
) -> io::Result<Vec<PathBuf>> {
    let mut parts = Vec::new();
    for path in paths.into_iter().filter(|path| !hidden.contains(path)) {
        if hidden.iter().any(|hidden| hidden.starts_with(&path)) {
            let inner: Vec<_> = entries(&path)?.map(|entry| entry.path()).collect();
            parts.extend(around_each(inner, hidden)?);
        } else {
            parts.push(path);
        }
    }
    Ok(parts)
}

/// Leaves out links, since access depends on where they lead, and names that a request to a supervisor cannot carry.
/// A shortage of descriptors must not make a folder look as if it held nothing private.
fn entries(folder: &Path) -> io::Result<impl Iterator<Item = fs::DirEntry> + use<>> {
    Ok(if_present(fs::read_dir(folder))?.into_iter().flatten().flatten().filter(|entry| {
        entry.file_name().to_str().is_some() && entry.file_type().is_ok_and(|t| !t.is_symlink())
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_folder_is_granted_around_its_keys_and_homes() {
        let etc = tempfile::tempdir().unwrap();
        let etc = etc.path();
        let make = |name: &str, mode| {
            let path = etc.join(name);
            if name.ends_with('/') { fs::create_dir(&path) } else { fs::write(&path, "") }.unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        };
        for folder in ["ssl/", "ssl/certs/", "rota/"] {
            make(folder, 0o755);
        }
        for (file, mode) in [("hosts", 0o644), ("shadow", 0o640), ("ssl/key", 0o600)] {
            make(file, mode);
        }
        std::os::unix::fs::symlink("shadow", etc.join("link")).unwrap();

        let mut hidden = vec![etc.join("rota")];
        find_private(etc, &mut hidden).unwrap();
        let mut granted = around_each([etc.to_owned()], &hidden).unwrap();
        granted.sort();
        assert_eq!(granted, [etc.join("hosts"), etc.join("ssl/certs")]);
    }
}
