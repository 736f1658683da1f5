//! The `dawg` program.

fn main() -> std::process::ExitCode {
    dawg::cli::main()
}
