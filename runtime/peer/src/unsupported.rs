//! A system on which there is no lookup yet.

use std::io;
use std::net::SocketAddr;

#[derive(Debug)]
pub(crate) enum Table {}

impl Table {
    pub(crate) fn open(_: SocketAddr) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn is_own(&mut self, _: SocketAddr, _: SocketAddr) -> io::Result<bool> {
        match *self {}
    }
}
