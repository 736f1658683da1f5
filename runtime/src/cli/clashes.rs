//! Finds the names that a server's own command line shares with the inherited one.
//!
//! clap panics on these in a debug build, and silently picks one of the two in a release build.

use clap::{Arg, Command};

/// Says what the first clash is. `own` and `inherited` are the two halves, not yet joined.
pub(super) fn find(own: &Command, inherited: &Command) -> Option<String> {
    let built_in = [
        (!own.is_disable_help_flag_set()).then(|| Arg::new("help").long("help").short('h')),
        (!own.is_disable_version_flag_set())
            .then(|| Arg::new("version").long("version").short('V')),
    ];
    let mut taken = inherited.get_arguments().chain(built_in.iter().flatten());
    let flag = taken.find_map(|taken| {
        let mut groups = own.get_groups();
        let group = groups.find(|group| group.get_id() == taken.get_id());
        let clash = (own.get_arguments().find_map(|arg| between(arg, taken)))
            .or(group.map(|group| format!("group `{}`", group.get_id())));
        Some(describe(&clash?, taken))
    });
    flag.or_else(|| subcommand(own, inherited)).or_else(|| {
        let mut taken = inherited.get_arguments();
        taken.find_map(|taken| Some(describe(&in_subcommands(own, taken)?, taken)))
    })
}

/// Whether the command, or one below it, has this long flag.
pub(super) fn has_flag(command: &Command, long: &str) -> bool {
    (command.get_arguments()).any(|arg| is_named(arg, long))
        || (command.get_subcommands()).any(|below| has_flag(below, long))
}

pub(super) fn is_named(arg: &Arg, long: &str) -> bool {
    spellings(arg).contains(&format!("--{long}"))
}

fn subcommand(own: &Command, inherited: &Command) -> Option<String> {
    let is_taken = |name: &&str| {
        inherited.find_subcommand(name).is_some()
            || *name == "help" && !own.is_disable_help_subcommand_set()
    };
    let name = (own.get_subcommands())
        .flat_map(|it| it.get_all_aliases().chain([it.get_name()]))
        .find(is_taken)?;
    Some(format!(
        "This server's own command `{name}` clashes with the inherited command of that name"
    ))
}

/// An inherited flag reaches every subcommand, but for one that has an argument with its id. The two
/// then share a value, so they have to agree on its type.
fn in_subcommands(command: &Command, taken: &Arg) -> Option<String> {
    let type_of = |arg: &Arg| arg.get_value_parser().type_id();
    command.get_subcommands().find_map(|below| {
        let args = below.get_arguments();
        let mut others =
            args.filter(|arg| arg.get_id() != taken.get_id() || type_of(arg) != type_of(taken));
        let clash = others.find_map(|arg| between(arg, taken));
        let clash = clash.or_else(|| in_subcommands(below, taken))?;
        Some(format!("{clash} of `{}`", below.get_name()))
    })
}

fn between(own: &Arg, taken: &Arg) -> Option<String> {
    let theirs = spellings(taken);
    match spellings(own).into_iter().find(|it| theirs.contains(it)) {
        Some(flag) => Some(format!("flag `{flag}`")),
        None => (own.get_id() == taken.get_id()).then(|| format!("argument id `{}`", own.get_id())),
    }
}

fn spellings(arg: &Arg) -> Vec<String> {
    let longs = (arg.get_long().into_iter()).chain(arg.get_all_aliases().unwrap_or_default());
    let shorts =
        (arg.get_short().into_iter()).chain(arg.get_all_short_aliases().unwrap_or_default());
    let longs = longs.map(|long| format!("--{long}"));
    Vec::from_iter(longs.chain(shorts.map(|short| format!("-{short}"))))
}

fn describe(clash: &str, taken: &Arg) -> String {
    let long = taken.get_long().unwrap_or_default();
    format!("This server's own {clash} clashes with the inherited `--{long}`")
}
