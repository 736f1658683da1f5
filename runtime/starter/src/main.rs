//! Keeps notes in the folder `notes`, below the working directory.

fn main() -> std::process::ExitCode {
    notes::server("notes".into()).run()
}
