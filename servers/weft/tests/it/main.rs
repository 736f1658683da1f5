//! weft, through its tools and its command line.

#![cfg(test)]
#![allow(clippy::disallowed_methods, reason = "tests set up their own files")]
