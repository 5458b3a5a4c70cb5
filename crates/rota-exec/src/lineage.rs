//! Which processes a process descends from.

/// No real tree is this deep, and ids that are reused meanwhile could form a loop.
const MAX_DEPTH: usize = 1024;

/// A process's id, then its parent's, and so on. Empty if there is no such process.
pub fn lineage(process: i32) -> Vec<i32> {
    let with_parent = |process| Some((process, parent(process)?));
    let line = std::iter::successors(with_parent(process), |(_, parent)| with_parent(*parent));
    line.map(|(process, _)| process).take(MAX_DEPTH).collect()
}

#[cfg(target_os = "linux")]
fn parent(process: i32) -> Option<i32> {
    Some(crate::proc_stat::Stat::read(process)?.member.parent)
}

#[cfg(not(target_os = "linux"))]
fn parent(process: i32) -> Option<i32> {
    let mut ps = crate::command::isolated("/bin/ps");
    let output = ps.args(["-o", "ppid=", "-p", &process.to_string()]).output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok().filter(|_| process > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_comes_before_its_parent() {
        let own = [std::process::id(), std::os::unix::process::parent_id()].map(u32::cast_signed);
        assert_eq!(lineage(own[0])[..2], own);
    }
}
