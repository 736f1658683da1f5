//! In the runtime, no import may point to a higher layer.

use std::collections::HashMap;

use super::{ARCHITECTURE, File, without_tests};

const SOURCE: &str = "runtime/src/";

pub(super) fn imports_that_point_up(architecture: &str, sources: &[File]) -> Vec<String> {
    let layers = layers(architecture);
    let modules = sources.iter().filter_map(|(path, text)| {
        let module = path.strip_prefix(SOURCE)?.strip_suffix(".rs")?;
        Some((path, module, code_of(text)))
    });
    let (root, modules): (Vec<_>, Vec<_>) = modules.partition(|(_, module, _)| *module == "lib");
    let homes = HashMap::<_, _>::from_iter(root.iter().flat_map(|(_, _, code)| exports(code)));

    let mut problems = Vec::new();
    for (path, module, code) in &modules {
        let top = module.split('/').next().unwrap_or_default();
        let Some(own) = layers.get(top) else {
            problems.push(format!("{ARCHITECTURE} has no layer for {path}"));
            continue;
        };
        let by_parents = "super::".repeat(module.split('/').count());
        for name in ["crate::", &by_parents]
            .into_iter()
            .flat_map(|root| names_after(root, code))
        {
            let home = homes.get(name).unwrap_or(&name);
            if layers.get(home).is_some_and(|layer| layer < own) {
                problems.push(format!(
                    "{path} imports `{name}` from `{home}`, which is above it"
                ));
            }
        }
    }
    problems
}

/// Each top-level module's row in the table of layers, counted from the top.
fn layers(architecture: &str) -> HashMap<&str, usize> {
    let table = architecture
        .lines()
        .skip_while(|line| !line.starts_with("| Layer |"));
    let rows = table.take_while(|line| line.starts_with('|')).enumerate();
    let modules = rows.flat_map(|(layer, row)| {
        let cell = row.split('|').nth(2).unwrap_or_default();
        cell.split('`')
            .skip(1)
            .step_by(2)
            .map(move |module| (module, layer))
    });
    modules.collect()
}

fn code_of(text: &str) -> String {
    let lines = without_tests(text).lines();
    Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

/// The names that the crate's root exports, each with the module that it comes from.
fn exports(root: &str) -> impl Iterator<Item = (&str, &str)> {
    root.split("pub use crate::").skip(1).flat_map(|rest| {
        let mut words = words(rest.split(';').next().unwrap_or_default());
        // The prelude only repeats them.
        let home = words.next().filter(|_| !rest.starts_with('{'));
        words.filter_map(move |name| Some((name, home?)))
    })
}

/// The first segment of each path that starts at `root`: `a` and `C` of `crate::{a::{B}, C}`.
fn names_after<'a>(root: &'a str, code: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(root).skip(1).flat_map(|rest| {
        let (mut depth, mut starts) = (0, vec![0]);
        for (index, character) in rest.char_indices().filter(|_| rest.starts_with('{')) {
            match character {
                '{' => depth += 1,
                '}' if depth == 1 => break,
                '}' => depth -= 1,
                ',' if depth == 1 => starts.push(index),
                _ => {}
            }
        }
        starts.into_iter().filter_map(move |start| {
            let path = rest[start..].trim_start_matches([',', '{', ' ', '\n']);
            words(path).next().filter(|_| !path.starts_with('}'))
        })
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    parts.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_name_a_higher_layer_is_found() {
        let architecture =
            "| Layer | Modules |\n|---|---|\n| Top | `cli` |\n| Low | `tier`, `error` |\n";
        let root = "pub use crate::cli::{Flags, Run};\npub use crate::error::Error;\npub use crate::{Run};";
        for (module, code, problems) in [
            ("tier", "use crate::cli::Flags;", 1),
            ("tier", "use crate::{\n    Error, Run,\n};\nFlags", 1),
            ("tier", "use crate::{error::{Flags, Run}, cli::{A, B}};", 1),
            ("tier", "fn f() { crate::Run::go(super::Flags) }", 2),
            ("tier/rule", "use super::super::cli;\nuse super::Run;", 1),
            ("tier", "/// [`Run`](crate::Run)\nuse crate::Error;", 0),
            ("cli", "use crate::{Error, tier::Tier};", 0),
            ("new", "", 1),
        ] {
            let files = [("lib", root), (module, code)]
                .map(|(name, text)| (format!("{SOURCE}{name}.rs"), text.to_owned()));
            assert_eq!(
                imports_that_point_up(architecture, &files).len(),
                problems,
                "{code}"
            );
        }
    }
}
