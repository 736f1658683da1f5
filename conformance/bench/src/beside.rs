//! This build's rates against another's, in one run.

use std::path::Path;

use anyhow::{Context, Result};

use crate::spread::Spread;
use crate::stdio::Link;
use crate::{http, methods, mycelium, stdio};

const ROUNDS: usize = 21;

/// `folder` holds the other build's `grove-fixture` and `mycelium`.
pub(crate) fn run(folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    let folder = folder.to_str().context("the folder's name is not UTF-8")?;
    let builds = |program: &str| [program.to_owned(), format!("{folder}/{program}")];
    let fixtures = builds("grove-fixture");

    println!("\n| Requests a second | This build | The other | This, as a multiple |");
    println!("|---|--:|--:|--:|");
    for link in [Link::Pipes, Link::Sockets] {
        let label = format!("stdio over {link}");
        compare(&label, |build| stdio::rate(&fixtures[build], link))?;
    }
    compare("HTTP", |build| http::rate(&fixtures[build]))?;
    for method in methods::METHODS {
        compare(method.label, |build| {
            Ok(method.seconds(&fixtures[build])?.recip())
        })?;
    }
    let [ours, theirs] = builds("mycelium").map(|program| mycelium::Rate::start(&program));
    let mut deployments = [ours?, theirs?];
    compare("mycelium", |build| deployments[build].measure())
}

/// The builds go first in turn, so that neither gains from its place.
fn compare(label: &str, mut rate: impl FnMut(usize) -> Result<f64>) -> Result<()> {
    let mut rounds = [[0.0; 2]; ROUNDS];
    for (number, rates) in rounds.iter_mut().enumerate() {
        for build in [number % 2, 1 - number % 2] {
            rates[build] = rate(build).context(label.to_owned())?;
        }
    }
    let [ours, theirs] = [0, 1].map(|build| Spread::of(rounds.map(|rates| rates[build])));
    let ratio = Spread::of(rounds.map(|[ours, theirs]| ours / theirs));
    println!("| {label} | {ours} | {theirs} | {ratio:.2} |");
    Ok(())
}
