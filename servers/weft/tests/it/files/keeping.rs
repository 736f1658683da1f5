//! What a change must not lose: a file's attributes and names, and what others save.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
use serde_json::{Value, json};

use super::Scratch;
use crate::session::{Session, eventually};

const MEMORY: &str = "memory/MEMORY.md";

/// Each way to change the memory's file, while it has `old` in it.
fn changes() -> [(&'static str, Value); 4] {
    [
        (
            "edit_file",
            json!({"path": MEMORY, "old_text": "old", "new_text": "old, edited"}),
        ),
        (
            "write_file",
            json!({"path": MEMORY, "content": "old, written"}),
        ),
        ("memory_write", json!({"content": "added"})),
        (
            "memory_write",
            json!({"content": "old, replaced", "mode": "overwrite"}),
        ),
    ]
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    let length = getxattr(path, name, &mut value[..]).ok()?;
    Some(value[..length].to_vec())
}

/// An access list as Linux stores it, by which one more user may read and write.
fn access_list(user: u32) -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] = [
        (1, 6, !0),
        (2, 6, user),
        (4, 0, !0),
        (16, 6, !0),
        (32, 0, !0),
    ];
    let bytes = entries.map(|(tag, rights, id)| {
        [
            &tag.to_le_bytes()[..],
            &rights.to_le_bytes(),
            &id.to_le_bytes(),
        ]
        .concat()
    });
    [2_u32.to_le_bytes().to_vec(), bytes.concat()].concat()
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_keeps_its_owner_access_list_and_extended_attributes() {
    const LIST: &str = "system.posix_acl_access";
    let mut weft = Session::start(json!({}), &[]);
    let file = weft.put(MEMORY, "old");
    let set =
        |path: &Path, name, value: &[u8]| setxattr(path, name, value, XattrFlags::empty()).unwrap();
    set(&file, "user.tag", b"oak");
    set(&file, "user.empty", b"");
    set(&file, LIST, &access_list(4321));
    set(
        file.parent().unwrap(),
        "system.posix_acl_default",
        &access_list(8765),
    );
    // Only root can, and for others the owner to keep is their own.
    let _ = chown(&file, Some(1234), Some(5678));
    let describe = || {
        let metadata = file.metadata().unwrap();
        let attributes = ["user.tag", "user.empty", LIST].map(|name| attribute(&file, name));
        (metadata.uid(), metadata.gid(), metadata.mode(), attributes)
    };
    // The second time, it must not gain the folder's default list.
    for _ in 0..2 {
        let before = describe();
        for (tool, arguments) in changes() {
            assert_eq!(weft.outcome(tool, arguments), "ok");
            assert_eq!(describe(), before, "{tool}");
        }
        let _ = removexattr(&file, LIST);
    }
}

#[test]
fn hard_links_in_the_workspace_stay_one_file_and_others_are_reported() {
    let outside = tempfile::tempdir().unwrap();
    let mut weft = Session::start(json!({}), &[]);
    let file = weft.put(MEMORY, "old");
    let twin = weft.put("a/b/other", "").with_file_name("twin");
    fs::hard_link(&file, &twin).unwrap();
    for (tool, arguments) in changes() {
        assert!(!weft.text(tool, arguments).contains("hard link"));
        assert_eq!(weft.read("a/b/twin"), weft.read(MEMORY), "{tool}");
        assert_eq!(file.metadata().unwrap().nlink(), 2);
    }

    let left = [
        outside.path().join("stored"),
        weft.home.path().join(".bashrc"),
    ];
    left.iter()
        .for_each(|name| fs::hard_link(&file, name).unwrap());
    let message = weft.text("write_file", json!({"path": MEMORY, "content": "new"}));
    assert!(
        message.contains("stays in 2 of its hard links"),
        "{message}"
    );
    assert_eq!(weft.read("a/b/twin"), "new");
    for name in left {
        assert_eq!(fs::read_to_string(name).unwrap(), "old, replaced");
    }
}

#[test]
fn what_an_editor_saves_during_an_edit_is_kept() {
    let mut weft = Session::start(json!({}), &[]);
    let [edit, _, append, _] = changes();
    for (tool, arguments) in [edit, append] {
        let file = weft.put(MEMORY, &format!("old{}", "-".repeat(30 << 20)));
        let inode = file.metadata().unwrap().ino();
        let id = weft.begin("tools/call", json!({"name": tool, "arguments": arguments}));
        // Once there is a draft, the file has been read.
        let has_begun = || {
            fs::read_dir(file.parent().unwrap()).unwrap().count() > 1
                || file.metadata().unwrap().ino() != inode
        };
        let deadline = Instant::now() + Duration::from_secs(60);
        while !has_begun() && Instant::now() < deadline {
            std::thread::yield_now();
        }
        let editor = File::options().append(true).open(&file);
        editor.unwrap().write_all(b"saved").unwrap();

        let reply = weft.reply(id).to_string();
        let text = weft.read(MEMORY);
        assert!(text.ends_with("saved"), "{tool}: {reply}");
        let was_made = text.contains("edited") || text.contains("added");
        assert_eq!(reply.contains("file_changed"), !was_made, "{reply}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_that_timed_out_in_the_queue_does_not_begin_later() {
    let scratch = Scratch::new();
    for (tool, arguments) in changes() {
        scratch.put(MEMORY, "old");
        let other_weft = File::open(scratch.path("")).unwrap();
        other_weft.lock().unwrap();
        let pass_time = async {
            for _ in 0..1000 {
                std::thread::sleep(Duration::from_millis(2));
                tokio::time::advance(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            outcome = scratch.call(tool, arguments) => assert_eq!(outcome.unwrap_err().code(), "timed_out"),
            () = pass_time => panic!("{tool} has no deadline"),
        }
        scratch.put(MEMORY, "old, by hand");
        drop(other_weft);

        scratch.write("later", "").await.unwrap();
        assert_eq!(scratch.get(MEMORY), "old, by hand", "{tool}");
    }
}

#[test]
fn a_change_that_was_cancelled_in_the_queue_does_not_begin_later() {
    let mut weft = Session::start(json!({}), &[]);
    weft.put(MEMORY, "old");
    let other_weft = File::open(weft.home.path()).unwrap();
    other_weft.lock().unwrap();
    for (tool, arguments) in changes() {
        let records = weft.read("audit").lines().count();
        let id = weft.begin("tools/call", json!({"name": tool, "arguments": arguments}));
        // A write's first record says that it has started.
        assert!(eventually(|| weft.read("audit").lines().count() > records));
        weft.notify("notifications/cancelled", json!({"requestId": id}));
    }
    weft.tools();
    drop(other_weft);
    assert_eq!(
        weft.outcome("write_file", json!({"path": "later", "content": ""})),
        "ok"
    );
    weft.finish();
    assert_eq!(weft.read(MEMORY), "old");
}
