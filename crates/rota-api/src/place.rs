use std::io;
use std::path::Path;

use crate::Place;

impl Place {
    /// Where a caller in `dir` works. Git is not run: a repository's settings can make it run code.
    pub fn of(dir: &Path) -> io::Result<Self> {
        let dir = dir.canonicalize()?;
        if dir.to_str().is_none() {
            return Err(io::Error::other("the working directory's name is not UTF-8"));
        }
        // In a worktree or a submodule, `.git` is a file.
        let repository = dir.ancestors().find(|dir| dir.join(".git").exists()).map(Path::to_owned);
        Ok(Self { dir, repository })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_nearest_repository_is_found_through_links() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        fs::create_dir_all(root.join(".git")).unwrap();
        fs::create_dir_all(root.join("inner/src")).unwrap();
        fs::write(root.join("inner/.git"), "gitdir: elsewhere").unwrap();
        std::os::unix::fs::symlink(root.join("inner/src"), root.join("link")).unwrap();

        let place = Place::of(&root.join("link")).unwrap();
        assert_eq!(place.dir, root.join("inner/src"));
        assert_eq!(place.repository, Some(root.join("inner")));
        assert!(Place::of(&root.join("missing")).is_err());
    }
}
