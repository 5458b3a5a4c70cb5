//! The name of the user that this process runs as, for a daemon that was started without `USER`.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

/// A user with no entry, as in many containers, goes by number.
pub(crate) fn name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let id = rustix::process::geteuid().as_raw();
        look_up(id).unwrap_or_else(|| id.to_string())
    });
    &NAME
}

#[expect(unsafe_code, reason = "one call is not worth another dependency")]
fn look_up(id: libc::uid_t) -> Option<String> {
    let (mut entry, mut texts) = (MaybeUninit::uninit(), [0; 16 << 10]);
    let mut found = std::ptr::null_mut();
    // SAFETY: each pointer is to live storage of the size that the call expects. `found` stays null
    // unless the call has filled `entry`, whose name then points at a string in `texts`.
    let name = unsafe {
        libc::getpwuid_r(id, entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &raw mut found);
        CStr::from_ptr(found.as_ref()?.pw_name)
    };
    name.to_str().ok().map(str::to_owned)
}
