//! What kind of place an IP address is, after IANA's registries of special-purpose addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Where clouds hand out a machine's credentials: most of them, AWS for containers, and Alibaba.
const METADATA_V4: [[u8; 4]; 4] = [
    [169, 254, 169, 254],
    [169, 254, 170, 2],
    [169, 254, 170, 23],
    [100, 100, 100, 200],
];
const METADATA_V6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

/// Where an address leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One machine on the public internet.
    Public,
    /// Anything else, such as loopback or a company's network.
    Private,
    /// A cloud's service that hands out credentials.
    Metadata,
}

impl Kind {
    /// An IPv6 address that holds an IPv4 one is of that one's kind.
    pub fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            octets if METADATA_V4.contains(&octets) => Self::Metadata,
            [0 | 10 | 127 | 224.., ..]
            | [100, 64..=127, ..]
            | [169, 254, ..]
            | [172, 16..=31, ..]
            | [192, 0, 0 | 2, _]
            | [192, 168, ..]
            | [198, 18 | 19, ..]
            | [198, 51, 100, _]
            | [203, 0, 113, _] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            _ if address == METADATA_V6 => Self::Metadata,
            // IPv4-mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => {
                Self::of_v4((u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => Self::Private,
            [0x2000..0x4000, ..] => Self::Public,
            _ => Self::Private,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Kind;

    fn check(kind: Kind, addresses: &str) {
        for address in addresses.split_whitespace() {
            assert_eq!(Kind::of(address.parse().unwrap()), kind, "{address}");
        }
    }

    #[test]
    fn special_ranges_are_private_to_their_edges() {
        check(
            Kind::Private,
            "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.9.9.9 169.254.0.1 172.16.0.0
             172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255
             :: ::1 ::10.0.0.1 fe80::1 fec0::1 fc00::1 ff02::1 2001::1 2001:db8::1 64:ff9b:1::1
             ::ffff:127.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101::1",
        );
        check(
            Kind::Public,
            "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
             192.0.1.1 223.255.255.255 2001:200::1 2a00::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1",
        );
    }

    #[test]
    fn metadata_is_known_in_each_form() {
        check(
            Kind::Metadata,
            "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fd00:ec2::254",
        );
    }
}
