//! `cargo xtask codegen`

mod api;
mod reference;

use std::fs;

use anyhow::{Result, ensure};
use xtask::cargo;

pub(crate) fn run(check: bool) -> Result<()> {
    cargo::build_programs()?;
    let mut stale = Vec::new();
    for (path, text) in [reference::pages()?, api::listings()?].concat() {
        let file = cargo::root().join(&path);
        if fs::read_to_string(&file).is_ok_and(|committed| committed == text) {
            continue;
        }
        if !check {
            fs::create_dir_all(file.with_file_name(""))?;
            fs::write(&file, text)?;
            println!("wrote {path}");
        }
        stale.push(path);
    }
    let stale = stale.join(", ");
    ensure!(
        !check || stale.is_empty(),
        "run `cargo xtask codegen`, and read the change to {stale}"
    );
    Ok(())
}
