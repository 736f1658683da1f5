//! Chooses the offset by which a worktree's ports differ from the main checkout's.

#![allow(clippy::disallowed_methods, reason = "this module tries ports")]

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};

use grove_mcp::{Error, Result};

use super::Running;
use crate::config::Ports;

/// Browsers and Node's `fetch` do not connect to these.
const REFUSED_BY_WEB_CLIENTS: [u16; 19] = [
    1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, 6665, 6666, 6667, 6668, 6669,
    6679, 6697, 10080,
];

/// The smallest offset at which every port is usable, and those ports.
pub(super) fn allocate(settings: &Ports, running: &[Running]) -> Result<(u16, Vec<u16>)> {
    choose(settings, running, is_free).ok_or_else(|| {
        let step = settings.offset_step;
        let message = format!("No offset in steps of {step} has all of its ports free");
        Error::new("no_free_ports", message).with_hint("Stop a worktree, or check `ports`.")
    })
}

fn choose(
    settings: &Ports,
    running: &[Running],
    is_free: impl Fn(u16) -> bool,
) -> Option<(u16, Vec<u16>)> {
    // A server that is still starting has not bound its ports yet.
    let is_usable = |port: &u16| {
        !settings.discovered.contains(port)
            && !REFUSED_BY_WEB_CLIENTS.contains(port)
            && running.iter().all(|other| !other.ports.contains(port))
            && is_free(*port)
    };
    let step = settings.offset_step.max(1);
    let mut offsets = (step..=u16::MAX)
        .step_by(step.into())
        .filter(|&offset| running.iter().all(|other| other.offset != offset));
    offsets.find_map(|offset| {
        let shift = |base: &u16| base.checked_add(offset).filter(is_usable);
        let ports: Option<_> = settings.discovered.iter().map(shift).collect();
        Some((offset, ports?))
    })
}

/// Some systems let a listener on one address stand beside one on all, so each is tried.
pub(super) fn is_free(port: u16) -> bool {
    let addresses: [IpAddr; 4] = [
        Ipv4Addr::LOCALHOST.into(),
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv6Addr::LOCALHOST.into(),
        Ipv6Addr::UNSPECIFIED.into(),
    ];
    // Any other error means that the machine lacks that kind of address.
    let is_taken = |kind| matches!(kind, ErrorKind::AddrInUse | ErrorKind::PermissionDenied);
    let refuses = |address| TcpListener::bind((address, port)).is_err_and(|it| is_taken(it.kind()));
    !addresses.into_iter().any(refuses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_is_skipped_if_any_of_its_ports_is_unusable() {
        let (ports, offset, pid) = (vec![3002, 3003], 2, 0);
        let running = [Running { ports, offset, pid }];
        let cases: [(&[u16], u16, Option<u16>); 8] = [
            (&[4000], 1, Some(1)),
            (&[4000], 10, Some(10)),
            (&[4000], 0, Some(1)),
            (&[], 2, Some(4)),
            (&[3000, 3001], 1, Some(4)),
            (&[5999], 1, Some(3)),
            (&[4000, 7999], 1, Some(3)),
            (&[65535], 1, None),
        ];
        for (discovered, offset_step, expected) in cases {
            let settings = Ports {
                discovered: discovered.into(),
                offset_step,
            };
            let chosen = choose(&settings, &running, |port| port != 8000);
            assert_eq!(chosen.map(|it| it.0), expected, "{settings:?}");
        }
    }
}
