//! Keeps webhooks away from the server's own network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use purlin_core::fits;
use url::{Host, Url};

use crate::refusal::{Refusal, Result};

pub fn parse(text: &str) -> Result<Url> {
    let url =
        Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && text.len() <= 2000);
    url.ok_or_else(|| Refusal::invalid("a webhook's URL starts with https:// or http://"))
}

/// The request must go to these very addresses, since the name may lead elsewhere a moment later.
pub async fn resolve(url: &Url, allowed: &[String]) -> Result<Vec<SocketAddr>> {
    let (name, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let addresses = match url.host() {
        Some(Host::Ipv4(address)) => vec![(address, port).into()],
        Some(Host::Ipv6(address)) => vec![(address, port).into()],
        _ => Vec::from_iter(
            (tokio::net::lookup_host((name, port)).await)
                .map_err(|error| Refusal::invalid(format!("cannot find {name}: {error}")))?,
        ),
    };
    let is_allowed =
        allowed.iter().any(|pattern| fits(pattern, name) || fits(pattern, &format!("{name}:{port}")));
    if !is_allowed && !addresses.iter().all(|address| is_public(address.ip())) {
        return Err(Refusal::invalid(format!("{name} is an internal address"))
            .hint(format!("to allow it, start the server with --allow-webhook-host {name}")));
    }
    Ok(addresses)
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    // "This network", carriers' NAT, protocol assignments, benchmarks, Azure's own services, multicast and reserved.
    let is_special = matches!(
        address.octets(),
        [0, ..]
            | [100, 64..128, ..]
            | [192, 0, 0, _]
            | [198, 18..20, ..]
            | [168, 63, 129, 16]
            | [224..=255, ..]
    );
    !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 leads to the address at its end.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32)),
        // Tunnels: Teredo and 6to4.
        [0x2001, 0, ..] | [0x2002, ..] => false,
        [first, ..] => first & 0xe000 == 0x2000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass() {
        let internal = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 169.254.169.254 172.31.0.1 192.168.0.1 255.255.255.255 \
                        :: ::1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:a00:1:: fd00:ec2::254 fe80::1 ff02::1";
        for address in internal.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in
            ["203.0.113.7", "100.128.0.1", "2001:db8::1", "::ffff:203.0.113.7", "64:ff9b::cb00:7107"]
        {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
