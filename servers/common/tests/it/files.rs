use std::fs;
use std::os::unix::fs::PermissionsExt;

use grove_mcp_common::whole_file::{self, Access};
use grove_mcp_common::{text_file, unix};
use rustix::fs::{XattrFlags, getxattr, setxattr};

const MIB: u64 = 1 << 20;

fn read(bytes: &[u8]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mes réglages");
    fs::write(&path, bytes).unwrap();
    text_file::read(&path, MIB).map_err(|error| error.to_string())
}

#[test]
fn a_byte_order_mark_decides_the_encoding_and_is_dropped() {
    let marked = "\u{feff}été\r\n";
    for saved in [
        "été\r\n".into(),
        marked.into(),
        Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes)),
        Vec::from_iter(marked.encode_utf16().flat_map(u16::to_be_bytes)),
    ] {
        assert_eq!(read(&saved).unwrap(), "été\r\n");
    }
}

#[test]
fn what_is_no_text_is_refused_with_the_cause() {
    assert!(read(&vec![b' '; MIB as usize]).is_ok());
    for (saved, cause) in [
        (&b"a\r\n\r\n\xe9t\xe9"[..], "it is not UTF-8 at line 3"),
        (b"\xff\xfe\n\0a", "it is not UTF-16LE at line 2"),
        (&vec![b' '; MIB as usize + 1], "it is over 1 MiB"),
    ] {
        assert_eq!(read(saved).unwrap_err(), cause);
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_unless_it_is_private() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    fs::write(&path, "").unwrap();
    fs::set_permissions(&path, unix::mode(0o666)).unwrap();
    for (access, mode) in [(Access::Usual, 0o666), (Access::OwnerOnly, 0o600)] {
        whole_file::replace(&path, b"new", access).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    whole_file::create_if_absent(&path, b"newer", Access::Usual).unwrap();
    assert_eq!(fs::read(path).unwrap(), b"new");
}

#[test]
fn a_replaced_file_keeps_its_extended_attributes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    fs::write(&path, "").unwrap();
    setxattr(&path, "user.tag", b"oak", XattrFlags::empty()).unwrap();
    for write in [whole_file::replace, whole_file::rewrite] {
        write(&path, b"new", Access::Usual).unwrap();
        let mut value = [0; 3];
        getxattr(&path, "user.tag", &mut value[..]).unwrap();
        assert_eq!(&value, b"oak");
    }
}

#[test]
fn a_users_file_keeps_its_links_and_a_replaced_link_is_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let [file, hard, soft] = ["file", "hard", "soft"].map(|name| folder.path().join(name));
    fs::write(&file, "the old text").unwrap();
    unix::symlink("file", &soft).unwrap();
    whole_file::rewrite(&soft, b"the first", Access::Usual).unwrap();
    assert_eq!(fs::read(&file).unwrap(), b"the first");

    fs::hard_link(&file, &hard).unwrap();
    whole_file::rewrite(&soft, b"second", Access::Usual).unwrap();
    assert_eq!(fs::read(&hard).unwrap(), b"second");
    assert!(soft.is_symlink());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);

    whole_file::replace(&soft, b"third", Access::Usual).unwrap();
    assert_eq!(fs::read(&file).unwrap(), b"second");
}
