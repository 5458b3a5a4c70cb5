//! The file tools.

use std::fs;
use std::os::unix::fs::symlink;

use rota_core::ports::Sandbox;
use rustix::fs::{CWD, RenameFlags};

use crate::fixture::Machine;

tests![
    a_written_file_replaces_the_old_and_is_read_back_in_whole_characters,
    a_listing_is_the_first_names_in_order,
    no_path_leads_out_of_the_workspace,
    a_link_swapped_in_mid_call_leads_nowhere,
    bytes_that_are_not_utf_8_are_an_error,
    only_regular_text_files_are_opened,
];

async fn a_written_file_replaces_the_old_and_is_read_back_in_whole_characters() {
    let machine = Machine::new();
    let (sandbox, workspace) = (machine.sandbox(), &machine.workspace);
    let text = "aé€😀z€";
    sandbox.write_file(workspace, "a/b/c", &"old".repeat(99), None).await.unwrap();
    sandbox.write_file(workspace, "a/b/c", text, None).await.unwrap();
    for max_bytes in (0..16).chain([usize::MAX]) {
        let (mut read, mut next) = (String::new(), Some(0));
        while let Some(offset) = next {
            let part = sandbox.read_file(workspace, "a/../a/b/c", offset, max_bytes).await.unwrap();
            assert!((1..=max_bytes.max(4)).contains(&part.text.len()));
            read += &part.text;
            next = part.next_offset;
        }
        assert_eq!(read, text);
    }
    let fault = sandbox.read_file(workspace, "a/b/c", u64::MAX, 9).await.unwrap_err();
    assert!(fault.0.contains("past its end"), "{fault}");
}

async fn a_listing_is_the_first_names_in_order() {
    let machine = Machine::new();
    let (sandbox, workspace) = (machine.sandbox(), &machine.workspace);
    for name in ["d", "b/inner", "c", "a"] {
        sandbox.write_file(workspace, name, "", None).await.unwrap();
    }
    assert_eq!(sandbox.list_files(workspace, "", 3).await.unwrap(), ["a", "b/", "c"]);
    assert_eq!(sandbox.list_files(workspace, "b", 3).await.unwrap(), ["inner"]);
}

async fn no_path_leads_out_of_the_workspace() {
    let machine = Machine::new();
    let (sandbox, workspace) = (machine.sandbox(), &machine.workspace);
    let secret = machine.put(".rota/workspaces/secret", "private");
    let outside = secret.parent().unwrap();
    symlink("..", workspace.join("relative")).unwrap();
    symlink(outside, workspace.join("absolute")).unwrap();
    for folder in ["..", "relative", "absolute", outside.to_str().unwrap()] {
        for fault in [
            sandbox.read_file(workspace, &format!("{folder}/secret"), 0, 99).await.unwrap_err(),
            sandbox
                .write_file(workspace, &format!("{folder}/secret"), "x", None)
                .await
                .unwrap_err()
                .into(),
            sandbox
                .write_file(workspace, &format!("{folder}/new/file"), "x", None)
                .await
                .unwrap_err()
                .into(),
            sandbox.list_files(workspace, folder, 99).await.unwrap_err(),
        ] {
            assert!(fault.0.contains("leads out") && !fault.0.contains("secret"), "{fault}");
        }
    }
    sandbox.write_file(workspace, "new/../../new/file", "x", None).await.unwrap_err();
    assert_eq!(fs::read_to_string(&secret).unwrap(), "private");
    assert!(!outside.join("new").exists());
}

async fn a_link_swapped_in_mid_call_leads_nowhere() {
    let machine = Machine::new();
    let (sandbox, workspace) = (machine.sandbox(), &machine.workspace);
    let secret = machine.put("outside/file", "private");
    sandbox.write_file(workspace, "folder/file", "public", None).await.unwrap();
    let (folder, link) = (workspace.join("folder"), workspace.join("link"));
    symlink(secret.parent().unwrap(), &link).unwrap();
    let swapper = std::thread::spawn(move || {
        for _ in 0..20_000 {
            rustix::fs::renameat_with(CWD, &folder, CWD, &link, RenameFlags::EXCHANGE).unwrap();
        }
    });
    while !swapper.is_finished() {
        if let Ok(part) = sandbox.read_file(workspace, "folder/file", 0, 99).await {
            assert_eq!(part.text, "public");
        }
    }
    swapper.join().unwrap();
}

async fn only_regular_text_files_are_opened() {
    let machine = Machine::new();
    let (sandbox, workspace) = (machine.sandbox(), &machine.workspace);
    machine.run(machine.job(r"mkfifo fifo; mkdir folder; printf 'a\0' > binary")).await.success();
    for path in ["fifo", "folder"] {
        let read = sandbox.read_file(workspace, path, 0, 99).await.unwrap_err();
        assert_eq!(read.0, "cannot read the file: it is not a regular file");
        let written = sandbox.write_file(workspace, path, "x", None).await.unwrap_err();
        assert_eq!(written.to_string(), "cannot write the file: it is not a regular file");
    }
    sandbox.list_files(workspace, "fifo", 99).await.unwrap_err();
    for (path, cause) in [("binary", "it is not text"), ("absent", "it does not exist")] {
        let fault = sandbox.read_file(workspace, path, 0, 99).await.unwrap_err();
        assert!(fault.0.ends_with(cause), "{fault}");
    }
}

async fn bytes_that_are_not_utf_8_are_an_error() {
    let machine = Machine::new();
    let (sandbox, workspace) = (machine.sandbox(), &machine.workspace);
    fs::write(workspace.join("latin"), b"caf\xe9 au lait").unwrap();
    fs::write(workspace.join("whole"), "aé").unwrap();
    for (path, offset, bad) in [("latin", 0, 3), ("latin", 1, 3), ("whole", 2, 2)] {
        let fault = sandbox.read_file(workspace, path, offset, 99).await.unwrap_err();
        assert!(
            fault.0.contains(&format!("no UTF-8 character starts at offset {bad};")),
            "{fault}"
        );
    }
    assert_eq!(sandbox.read_file(workspace, "latin", 4, 99).await.unwrap().text, " au lait");
}
