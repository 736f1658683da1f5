//! Asks the kernel for one socket by its addresses, as `sock_diag(7)` describes.
//!
//! `/proc/net/tcp` has the same facts, but takes longer with every socket on the machine, and can
//! skip a row while others open and close.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const NLMSG_ERROR: u16 = 2;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const TCP_LISTEN: u8 = 10;

/// The sizes of `nlmsghdr`, and of it with an `inet_diag_req_v2`.
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: u32 = 72;
/// Offsets in an `inet_diag_msg`.
const STATE: usize = 1;
const UID: usize = 64;
const INODE: usize = 68;

#[derive(Debug)]
pub(crate) struct Table {
    netlink: OwnedFd,
    user: u32,
}

struct Socket {
    state: u8,
    uid: u32,
    inode: u32,
}

impl Table {
    pub(crate) fn open(listening: SocketAddr) -> io::Result<Self> {
        let netlink = net::socket_with(
            AddressFamily::NETLINK,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
            Some(netlink::SOCK_DIAG),
        )?;
        let user = rustix::process::geteuid().as_raw();
        let mut table = Self { netlink, user };
        // A kernel without `tcp_diag` says of every socket that there is none.
        match table.find(listening, SocketAddr::new(listening.ip(), 0))? {
            Some(_) => Ok(table),
            None => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// Whether this process's user holds a connection from `source` to `destination`.
    pub(crate) fn is_own(
        &mut self,
        source: SocketAddr,
        destination: SocketAddr,
    ) -> io::Result<bool> {
        Ok(self.find(source, destination)?.is_some_and(|socket| {
            // With no such connection, the kernel offers a listener on that port. A closed socket
            // has no inode, and is reported as root's.
            socket.state != TCP_LISTEN && socket.inode != 0 && socket.uid == self.user
        }))
    }

    /// The kernel has queued its answer by the time that `send` returns.
    fn find(&mut self, source: SocketAddr, destination: SocketAddr) -> io::Result<Option<Socket>> {
        net::send(
            &self.netlink,
            &request(source, destination),
            SendFlags::empty(),
        )?;
        let mut reply = [0; 512];
        net::recv(&self.netlink, &mut reply, RecvFlags::empty())?;

        let body = &reply[HEADER_BYTES..];
        let word = |at: usize| [body[at], body[at + 1], body[at + 2], body[at + 3]];
        match u16::from_ne_bytes([reply[4], reply[5]]) {
            SOCK_DIAG_BY_FAMILY => Ok(Some(Socket {
                state: body[STATE],
                uid: u32::from_ne_bytes(word(UID)),
                inode: u32::from_ne_bytes(word(INODE)),
            })),
            NLMSG_ERROR => match -i32::from_ne_bytes(word(0)) {
                code if code == Errno::NOENT.raw_os_error() => Ok(None),
                code => Err(io::Error::from_raw_os_error(code)),
            },
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

fn request(source: SocketAddr, destination: SocketAddr) -> Vec<u8> {
    let family = match source.ip().to_canonical() {
        IpAddr::V4(_) => AddressFamily::INET,
        IpAddr::V6(_) => AddressFamily::INET6,
    };
    let parts: [&[u8]; _] = [
        &REQUEST_BYTES.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8], // No sequence number or port id.
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &[0xff; 4], // In any state.
        &source.port().to_be_bytes(),
        &destination.port().to_be_bytes(),
        &octets(source),
        &octets(destination),
        &[0; 4],    // On any interface.
        &[0xff; 8], // With any cookie.
    ];
    parts.concat()
}

fn octets(address: SocketAddr) -> [u8; 16] {
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_socket_is_not_another_users() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        let mut table = Table::open(server).unwrap();
        assert!(table.is_own(client.local_addr().unwrap(), server).unwrap());
        table.user += 1;
        assert!(!table.is_own(client.local_addr().unwrap(), server).unwrap());
    }
}
