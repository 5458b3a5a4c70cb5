//! Makes room for the daemon's open files, of which each run holds several.

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Resource, getrlimit, setrlimit};

/// Enough for a thousand runs that call a model. Each place costs the kernel eight bytes.
const TABLE_SIZE: i32 = 2048;

/// Call it before any thread starts. After that, Linux holds up every thread that opens a file for
/// about ten milliseconds whenever it has to double the table, which a burst would do several times.
pub fn reserve_descriptors() {
    raise_limit();
    _ = fcntl_dupfd_cloexec(std::io::stderr(), TABLE_SIZE - 1);
}

/// The usual soft limit is 1024 or less.
fn raise_limit() {
    // macOS refuses anything above the second, whatever its hard limit says.
    for wanted in [65_536, 10_240] {
        let mut limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.map_or(wanted, |hard| hard.min(wanted));
        limit.current = limit.current.map(|soft| soft.max(wanted));
        if setrlimit(Resource::Nofile, limit).is_ok() {
            break;
        }
    }
}
