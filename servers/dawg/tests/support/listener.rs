//! A dev server for dawg's tests. It listens on `$PORT`, for as many seconds as its argument says.

#![allow(clippy::disallowed_methods, reason = "it is a server")]

use std::error::Error;
use std::net::TcpListener;
use std::time::Duration;
use std::{env, thread};

fn main() -> Result<(), Box<dyn Error>> {
    let port: u16 = env::var("PORT")?.parse()?;
    let _listener = TcpListener::bind(("127.0.0.1", port))?;
    println!("\x1b[32mlistening\x1b[0m on {port}");
    let seconds = env::args().nth(1).unwrap_or_default().parse()?;
    thread::sleep(Duration::from_secs(seconds));
    Ok(())
}
